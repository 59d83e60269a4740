#include "value-syntax.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "basic/cleanup.h"

#define BLANKS " \t"
#define VARIABLE_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static bool starts_word(const char *text, const char *cursor) {
    return cursor == text || isblank((unsigned char)cursor[-1]);
}

/* The first # or ; that starts a word outside quotes, or the end. */
static const char *find_comment_in_list(const char *text) {
    char quote = '\0';
    bool in_word = false;
    for (; *text && (in_word || !strchr("#;", *text)); text++) {
        in_word = true;
        if (*text == '\\' && quote != '\'' && text[1])
            text++;
        else if (*text == quote)
            quote = '\0';
        else if (!quote && strchr("'\"", *text))
            quote = *text;
        else if (!quote)
            in_word = !isblank((unsigned char)*text);
    }
    return text;
}

/* In a text setting, # or ; starts a comment only between blanks, so "/music/Take #2" needs no quotes. */
static const char *find_comment(const SettingInfo *info, const char *text) {
    const char *cursor = text + strcspn(text, "#;");
    while (info->type == SETTING_TYPE_TEXT && *cursor &&
           !(starts_word(text, cursor) && strchr(BLANKS, cursor[1])))
        cursor += 1 + strcspn(cursor + 1, "#;");
    return cursor;
}

/* The closing quote, if the text is one quoted piece and perhaps a comment. */
static const char *find_closing_quote(const char *text) {
    const char *closing = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    return closing && strchr("#;", closing[1 + strspn(closing + 1, BLANKS)]) ? closing : NULL;
}

bool config_value_is_continued(const SettingInfo *info, const char *text) {
    size_t length = strlen(text), backslash_count = 0;
    while (backslash_count < length && text[length - 1 - backslash_count] == '\\')
        backslash_count++;
    if (backslash_count % 2 == 0)
        return false;
    if (info->type == SETTING_TYPE_STRV)
        return !*find_comment_in_list(text);
    return !find_closing_quote(text) && !*find_comment(info, text);
}

/* The length of the $NAME or ${NAME} at `cursor`, if NAME is a variable that paths are made of. Any other $,
 * as in a password or in ld.so's $ORIGIN, is text. */
static size_t measure_path_variable(const char *cursor) {
    static const char *const patterns[] = {"*HOME", "*PATH", "USER",   "LOGNAME",
                                           "UID",   "PWD",   "TMPDIR", "XDG_*"};
    size_t has_braces = cursor[1] == '{', length = strspn(cursor + 1 + has_braces, VARIABLE_CHARACTERS);
    char name[64] = {};
    if (length >= sizeof(name))
        return 0;
    memcpy(name, cursor + 1 + has_braces, length);

    for (size_t i = 0; i < ELEMENTSOF(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return 1 + length + 2 * has_braces;
    return 0;
}

/* The length of what a shell or systemd would expand at `cursor` as part of a path, or 0. */
static size_t measure_expansion(const char *text, const char *cursor) {
    if (*cursor == '$')
        return measure_path_variable(cursor);
    size_t length = *cursor == '~' ? 1 : *cursor == '%' && cursor[1] && strchr("huUt", cursor[1]) ? 2 : 0;
    bool starts_component =
        cursor == text || strchr(BLANKS "=:\"", cursor[-1]) || (*cursor == '%' && cursor[-1] == '/');
    return length && starts_component && strchr(BLANKS "/:\"", cursor[length]) ? length : 0;
}

/* Web pages and word processors substitute these for the space and the quotes that delimit words. */
static const char *find_typographic_delimiter(const char *text, const char *cursor) {
    bool follows_delimiter = starts_word(text, cursor) || cursor[-1] == '=';
    if (strncmp(cursor, "\u00a0", strlen("\u00a0")) == 0)
        return "no-break space";
    if (follows_delimiter && (strncmp(cursor, "\u201c", strlen("\u201c")) == 0 ||
                              strncmp(cursor, "\u2018", strlen("\u2018")) == 0))
        return "typographic quote";
    return NULL;
}

/* Whether `cursor` is in the arguments of ssh or after `sh -c`, which a shell expands when the command runs.
 */
static bool is_shell_argument(const char *text, const char *cursor) {
    size_t length = (size_t)(cursor - text);
    return strncmp(text, "ssh ", strlen("ssh ")) == 0 || memmem(text, length, "/ssh ", strlen("/ssh ")) ||
           memmem(text, length, "sh -c ", strlen("sh -c "));
}

/* Single quotes mark text as literal. In a command double quotes do too, since they may hold a script. */
static int reject_misleading_text(const SettingInfo *info, const char *text, const char *end, Error *error) {
    bool is_list = info->type == SETTING_TYPE_STRV, is_command = is_list && !info->accumulates;
    char quote = '\0';
    for (const char *cursor = text; cursor < end; cursor++) {
        size_t length = quote == '\'' || (quote && is_command) ? 0 : measure_expansion(text, cursor);
        if (length > 0 && !(is_command && is_shell_argument(text, cursor)))
            return error_set(error, ERROR_INVALID_ARGS,
                             "%s: '%.*s' is not expanded; write its value out, or put it in single quotes to "
                             "keep it as text.",
                             info->key, (int)length, cursor);
        const char *delimiter = is_list && !quote ? find_typographic_delimiter(text, cursor) : NULL;
        if (delimiter)
            return error_set(error, ERROR_INVALID_ARGS,
                             "%s: a %s does not delimit words; use the ASCII character, or put it in quotes.",
                             info->key, delimiter);
        if (is_list && *cursor == '\\' && quote != '\'')
            cursor++;
        else if (*cursor == quote)
            quote = '\0';
        else if (!quote && (is_list || cursor == text) && strchr("'\"", *cursor))
            quote = *cursor;
    }
    return 0;
}

int config_value_extract(const SettingInfo *info, const char *text, char **ret, Error *error) {
    const char *start = text;
    bool is_list = info->type == SETTING_TYPE_STRV;
    const char *end = is_list ? NULL : find_closing_quote(text);
    if (end) {
        text++;
    } else {
        end = is_list ? find_comment_in_list(text) : find_comment(info, text);
        if (is_list && *end == ';')
            return error_set(error, ERROR_INVALID_ARGS,
                             "%s: a ; here could be a word or start a comment; quote the word, or use #.",
                             info->key);
        while (!is_list && end > text && isblank((unsigned char)end[-1]))
            end--;
    }

    int r = reject_misleading_text(info, start, end, error);
    if (r < 0)
        return r;

    char *value = strndup(text, (size_t)(end - text));
    if (!value)
        return error_no_memory(error);
    *ret = value;
    return 0;
}
