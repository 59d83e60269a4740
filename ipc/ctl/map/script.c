/* With --shell an item never becomes part of the script. The shell gets the values as arguments and copies
 * them to variables, which functions and `shift` do not affect. The quoting of a variable depends on the
 * context of its placeholder, so this file parses enough shell syntax to determine the Context. */
#include "script.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/strv.h"
#include "format/allocation.h"
#include "options/pattern.h"

#define COMPARISON_PATTERN " +-(eq|ne|lt|le|gt|ge) +"

/* The statements of the prologue. */
#define ASSIGNMENT_FORMAT "_%zu=${%zu}; "
#define INTEGER_CHECK_FORMAT "case ${%zu#-} in \"\"|*[!0-9]*) echo Not a whole number. >&2; exit 2;; esac; "
#define SHIFT_FORMAT "shift %zu; "

static const char closers[] = {
    [CONTEXT_PARENTHESES] = ')',   [CONTEXT_BACKQUOTES] = '`',     [CONTEXT_SINGLE_QUOTES] = '\'',
    [CONTEXT_DOUBLE_QUOTES] = '"', [CONTEXT_ARITHMETIC] = ')',     [CONTEXT_COMMENT] = '\n',
    [CONTEXT_SUBSTITUTION] = ')',  [CONTEXT_ESCAPE_QUOTES] = '\'', [CONTEXT_QUOTED_PATTERN] = '}',
};

void script_clear(Script *script) {
    buffer_clear(&script->prologue);
    buffer_clear(&script->code);
}

static Context get_context(const Script *script) {
    return script->open[script->depth];
}

static bool reads_commands(const Script *script) {
    return get_context(script) <= CONTEXT_BACKQUOTES;
}

/* Returns `length`, that of the opening mark. */
static size_t push_context(Script *script, Context inner, size_t length) {
    if (script->depth + 1 < NESTING_MAX)
        script->open[++script->depth] = inner;
    return length;
}

/* Whether `text` starts with ((...)), and not with two subshells as in ((a); b). */
static bool starts_arithmetic(const char *text) {
    if (strncmp(text, "((", 2) != 0)
        return false;
    size_t depth = 1;
    for (text += 2; *text && depth > 0; text++)
        depth += (size_t)(*text == '(') - (size_t)(*text == ')');
    return *text == ')';
}

static size_t parse_quote(Script *script, const char *text) {
    if (strncmp(text, "$'", 2) == 0)
        return push_context(script, CONTEXT_ESCAPE_QUOTES, 2);
    if (*text == '\'' || *text == '"')
        return push_context(script, *text == '"' ? CONTEXT_DOUBLE_QUOTES : CONTEXT_SINGLE_QUOTES, 1);
    return 1;
}

static size_t parse_command_token(Script *script, const char *text) {
    if (*text == '#' && !script->in_word && get_context(script) != CONTEXT_BACKQUOTES)
        return push_context(script, CONTEXT_COMMENT, 1);
    if (*text == '(')
        return push_context(script, starts_arithmetic(text) ? CONTEXT_ARITHMETIC : CONTEXT_PARENTHESES, 1);
    if (strchr("<>", *text) && text[1] == '(')
        return push_context(script, CONTEXT_SUBSTITUTION, 2);
    if (strncmp(text, "<<<", 3) == 0)
        return 3;
    script->here_document_follows |= strncmp(text, "<<", 2) == 0;
    return parse_quote(script, text);
}

/* Inside "`...`" the shell removes the backslash before a double quote before it parses the command. */
static bool is_in_quoted_backquotes(const Script *script) {
    for (size_t i = 1; i <= script->depth; i++)
        if (script->open[i] == CONTEXT_BACKQUOTES && script->open[i - 1] == CONTEXT_DOUBLE_QUOTES)
            return true;
    return false;
}

/* Returns the length of the token. */
static size_t parse_token(Script *script, const char *text) {
    Context outer = get_context(script);
    if (*text == closers[outer]) {
        script->depth--;
        return 1;
    }
    if (outer == CONTEXT_SINGLE_QUOTES || outer == CONTEXT_COMMENT)
        return 1;
    if (outer == CONTEXT_ESCAPE_QUOTES)
        return *text == '\\' && text[1] ? 2 : 1;
    if (strncmp(text, "$$", 2) == 0)
        return 2;
    if (*text == '$' && (outer == CONTEXT_QUOTED_PATTERN
                             ? pattern_matches("^\\$\\{[^}./]", text)
                             : outer == CONTEXT_DOUBLE_QUOTES &&
                                   pattern_matches("^\\$\\{[[:alnum:]_@*]+(\\[[^]{]*\\])?[#%/^,]", text)))
        return push_context(script, CONTEXT_QUOTED_PATTERN, 2);
    if (*text == '\\' && text[1])
        return text[1] == '"' && is_in_quoted_backquotes(script) ? 1 : 2;
    if (*text == '$' && starts_arithmetic(text + 1))
        return push_context(script, CONTEXT_ARITHMETIC, 2);
    if (strncmp(text, "$(", 2) == 0)
        return push_context(script, CONTEXT_SUBSTITUTION, 2);
    if (*text == '`')
        return push_context(script, CONTEXT_BACKQUOTES, 1);
    if (*text == '(' && outer == CONTEXT_ARITHMETIC)
        return push_context(script, CONTEXT_ARITHMETIC, 1);
    if (outer == CONTEXT_QUOTED_PATTERN)
        return parse_quote(script, text);
    return reads_commands(script) ? parse_command_token(script, text) : 1;
}

static bool starts_with_word(const char *text, const char *word) {
    size_t length = strlen(word);
    return strncmp(text, word, length) == 0 && strchr(" \t\n;&|()<>`", text[length]);
}

/* Returns the length of a reserved word, which no argument can follow, or else 0. */
static size_t parse_reserved_word(Script *script, const char *text) {
    static char *const others[] = {"!",  "{",  "}",    "do",    "done",  "elif", "else",
                                   "fi", "if", "then", "until", "while", NULL};
    if (!reads_commands(script) || script->in_word)
        return 0;
    if (get_context(script) == CONTEXT_CASE_WORD && starts_with_word(text, "in")) {
        script->open[script->depth] = CONTEXT_CASE;
        return strlen("in");
    }
    if (get_context(script) == CONTEXT_CASE_WORD || script->in_command)
        return 0;
    if (starts_with_word(text, "case"))
        return push_context(script, CONTEXT_CASE_WORD, strlen("case"));
    if (get_context(script) == CONTEXT_CASE && starts_with_word(text, "esac")) {
        script->depth--;
        return strlen("esac");
    }
    STRV_FOREACH(word, others)
        if (starts_with_word(text, *word))
            return strlen(*word);
    return 0;
}

size_t script_add_code(Script *script, const char *text) {
    Context before = get_context(script);
    size_t depth = script->depth, reserved = parse_reserved_word(script, text);
    size_t length = reserved ?: parse_token(script, text);

    /* Escapes the "$" of ${}, which would combine with the replacement of the placeholder. */
    bool expands = before != CONTEXT_SINGLE_QUOTES && before != CONTEXT_ESCAPE_QUOTES;
    if (expands && strncmp(text, "${", 2) == 0 && text[2] && strchr("}./", text[2]))
        check_oom(buffer_append(&script->code, "\\", 1));
    check_oom(buffer_append(&script->code, text, length));

    bool unquoted = reads_commands(script), is_blank = unquoted && strchr(" \t", *text);
    bool ends_list = *text == ')' && (before == CONTEXT_PARENTHESES || before == CONTEXT_CASE);
    bool ends_command =
        unquoted && (reserved || script->depth > depth || ends_list || strchr(";&|\n", *text));
    script->in_word = !is_blank && !ends_command;
    if (!is_blank)
        script->in_command = !ends_command;
    script->in_here_document |= script->here_document_follows && unquoted && *text == '\n';
    return length;
}

const char *script_check_position(const Script *script, const char *rest) {
    const char *code = script->code.data ?: "";
    if (script->in_here_document)
        return "in or after a here-document. Set a variable to it first";
    if (reads_commands(script) && (pattern_matches("\\{[^ {}]+\\.\\.$", code) ||
                                   (pattern_matches("\\{$", code) && strncmp(rest, "..", 2) == 0)))
        return "in a range in braces, which the shell expands before any value. Use $(seq FIRST LAST)";
    return NULL;
}

/* Besides (( )): $[ ], ${name:offset:length}, let, declare -i, and the comparisons of [[ ]]. */
static bool is_arithmetic_operand(const Script *script, const char *rest) {
    const char *code = script->code.data ?: "";
    return get_context(script) == CONTEXT_ARITHMETIC ||
           pattern_matches("(\\$\\[[^]]*|\\$\\{[[:alnum:]_@*]+(\\[[^]]*\\])?:([^-=+?}][^}]*)?|"
                           "(^|[;&|({\n]|\\b(do|then|else)) *(let|(declare|typeset|local) +-i) [^;&|(`\n]*)$",
                           code) ||
           (pattern_matches("\\[\\[ ([^]]|\\][^]])*$", code) &&
            (pattern_matches(COMPARISON_PATTERN "['\"]?$", code) ||
             pattern_matches("^['\"]?" COMPARISON_PATTERN, rest)));
}

bool script_has_arithmetic(const char *line) {
    return pattern_matches("\\(\\(|[[:alnum:]_$(]\\[|\\]=|\\$\\{(!|[^}]*:[^-=+?])| -(v|eq|ne|lt|le|gt|ge) |"
                           "\\b(let|declare|typeset|local|read|unset)\\b",
                           line);
}

bool script_is_command(char *const *argv) {
    return strv_length(argv) > 3 && strcmp(argv[1], "-c") == 0 && strcmp(argv[3], "sh") == 0;
}

const char *script_get_shell(char *const *argv) {
    static const char prologue[] = "_1=${1}; ";
    return strv_length(argv) > 4 && strncmp(argv[2], prologue, strlen(prologue)) == 0 ? argv[0] : NULL;
}

void script_add_variable(Script *script, const char *name) {
    const char *before = "\"", *after = "\"";
    if (get_context(script) == CONTEXT_SINGLE_QUOTES) {
        before = "'\"";
        after = "\"'";
    } else if (get_context(script) == CONTEXT_ESCAPE_QUOTES) {
        before = "'\"";
        after = "\"$'";
    } else if (get_context(script) == CONTEXT_DOUBLE_QUOTES || get_context(script) == CONTEXT_ARITHMETIC) {
        before = after = "";
    }
    check_oom(buffer_printf(&script->code, "%s${%s}%s", before, name, after));
    script->in_word = script->in_command = true;
}

const char *script_check_list_position(const Script *script, const char *rest, bool needs_own_word) {
    const char *code = script->code.data ?: "";
    if (is_arithmetic_operand(script, rest))
        return "in arithmetic, because it has several values. Use {1}, {2} and so on";
    if (pattern_matches("\\(\\) *[{(]|\\b(function +[[:alnum:]_]+ *\\{|shift\\b|set( +-[[:alpha:]]+)* +--)",
                        code))
        return "after a function, shift or set --, because its values are in \"$@\". Use {1}, {2} and so on";
    if (needs_own_word && (!pattern_matches("(^|[[:space:];&|(])['\"]?$", code) ||
                           !pattern_matches("^['\"]?($|[[:space:];&|)<>`])", rest)))
        return "as part of a word in a line for the shell with -X or -N. Write a loop: for x in {}; do ...; "
               "done";
    return NULL;
}

void script_add_list(Script *script) {
    script->has_list = true;
    script_add_variable(script, "@");
}

void script_add_parameter(Script *script, size_t position, const char *rest) {
    bool is_operand = is_arithmetic_operand(script, rest);
    char name[sizeof("_18446744073709551615")];
    snprintf(name, sizeof(name), "_%zu", position);
    script_add_variable(script, name);
    if (position > script->parameter_count)
        check_oom(buffer_printf(&script->prologue, ASSIGNMENT_FORMAT, position, position));
    script->parameter_count = MAX(script->parameter_count, position);

    /* Arithmetic evaluates a value, however it is quoted. */
    if (is_operand)
        check_oom(buffer_printf(&script->prologue, INTEGER_CHECK_FORMAT, position));
}

bool script_takes_argument(const Script *script) {
    return script->in_command && script->depth == 0 && !script->in_here_document;
}

char *script_get_text(const Script *script) {
    Buffer text = {};
    check_oom(buffer_printf(&text, "%s", script->prologue.data ?: ""));
    if (script->has_list && script->parameter_count > 0)
        check_oom(buffer_printf(&text, SHIFT_FORMAT, script->parameter_count));
    check_oom(buffer_printf(&text, "%s", script->code.data ?: ""));
    return text.data;
}

/* Decompiling */

static void replace_text(Buffer *text, const char *old, const char *new) {
    Buffer out = {};
    const char *rest = text->data;
    for (const char *match; (match = strstr(rest, old)); rest = match + strlen(old))
        check_oom(buffer_printf(&out, "%.*s%s", (int)(match - rest), rest, new));
    check_oom(buffer_printf(&out, "%s", rest));
    buffer_clear(text);
    *text = out;
}

/* The inverse of script_add_variable(). */
static void restore_placeholder(Buffer *line, const char *name, const char *placeholder) {
    static const char *const quotes[][2] = {{"'\"", "\"$'"}, {"'\"", "\"'"}, {"\"", "\""}, {"", ""}};
    for (size_t i = 0; i < ELEMENTSOF(quotes); i++) {
        _cleanup_(buffer_clear) Buffer variable = {};
        check_oom(buffer_printf(&variable, "%s${%s}%s", quotes[i][0], name, quotes[i][1]));
        replace_text(line, variable.data, placeholder);
    }
}

/* Advances *code past the formatted statement, if it starts with that. */
__attribute__((format(printf, 2, 3))) static bool skip_statement(const char **code, const char *format, ...) {
    char statement[128];
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(statement, sizeof(statement), format, arguments);
    va_end(arguments);
    bool matches = strncmp(*code, statement, length) == 0;
    *code += matches ? length : 0;
    return matches;
}

char *script_decompile(char *const *argv) {
    if (!script_is_command(argv))
        return NULL;
    const char *code = argv[2];
    char *const *values = argv + 4;
    size_t count = 0;
    for (;;) {
        bool is_check = false;
        for (size_t position = 1; position <= count; position++)
            is_check |= skip_statement(&code, INTEGER_CHECK_FORMAT, position);
        if (skip_statement(&code, ASSIGNMENT_FORMAT, count + 1, count + 1))
            count++;
        else if (!is_check)
            break;
    }
    bool has_list = strstr(code, "${@}");
    if (strv_length(values) != count + has_list)
        return NULL;
    if (has_list && count > 0)
        skip_statement(&code, SHIFT_FORMAT, count);

    Buffer line = {};
    check_oom(buffer_printf(&line, "%s", code));
    for (size_t i = 0; values[i]; i++) {
        char name[sizeof("_18446744073709551615")];
        snprintf(name, sizeof(name), "_%zu", i + 1);
        restore_placeholder(&line, i < count ? name : "@", values[i]);
    }
    restore_placeholder(&line, "EXECUTOR_SLOT", "{%}");
    return line.data;
}
