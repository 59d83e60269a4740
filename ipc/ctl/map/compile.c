#include "compile.h"

#include <stdint.h>
#include <string.h>

#include "basic/argv.h"
#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/strv.h"
#include "contract/template.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "options/pattern.h"
#include "options/task-options.h"
#include "placeholder.h"
#include "script.h"

/* A placeholder, with the check that the template makes on its value. */
typedef struct Parameter {
    Placeholder placeholder;
    bool is_in_path; /* as in dir/{}, where an empty value would name another file */
} Parameter;

/* The values that a script gets as arguments. */
typedef struct ScriptParameters {
    Buffer scalars; /* of Parameter */
    Parameter list; /* follows them, and becomes "$@" */
} ScriptParameters;

static const Placeholder whole_item = {PLACEHOLDER_FIELD};

static void script_parameters_clear(ScriptParameters *parameters) {
    buffer_clear(&parameters->scalars);
}

static bool is_in_path(const char *line, const char *text, size_t length) {
    const char *after = text + length + strspn(text + length, "'\"");
    while (text > line && strchr("'\"", text[-1]))
        text--;
    return (text > line && strchr("/*", text[-1])) || *after == '/' || *after == '*';
}

/* Whether `placeholder` can have several values in one command. */
static bool is_list(const ItemLayout *layout, const Placeholder *placeholder) {
    if (placeholder->kind != PLACEHOLDER_FIELD || placeholder->is_in_group)
        return false;
    return layout->items_per_command > 1 ||
           (placeholder->index == 0 && (layout->field_count > 1 || layout->has_ragged_rows));
}

static bool is_same_value(const Placeholder *a, const Placeholder *b) {
    return a->kind == b->kind && a->index == b->index && a->is_in_group == b->is_in_group &&
           strcmp(a->modifier, b->modifier) == 0;
}

static int read_placeholder(const ItemLayout *layout, const char *line, const char *text, Parameter *ret) {
    int r = placeholder_match(layout, line, text, &ret->placeholder);
    bool is_field = r == 0 && ret->placeholder.kind == PLACEHOLDER_FIELD;
    if (is_field && layout->items_per_command == 0)
        return print_usage_error("-n 0 passes no item to the command; leave out %.*s.",
                                 (int)ret->placeholder.length, text);
    ret->is_in_path = is_field && is_in_path(line, text, ret->placeholder.length);
    return r;
}

static void append_placeholder(Buffer *template, const Parameter *parameter, const char *extra_flags) {
    const Placeholder *placeholder = &parameter->placeholder;
    if (placeholder->kind == PLACEHOLDER_NUMBER) {
        check_oom(buffer_printf(template, "{#}"));
        return;
    }
    bool has_flags = placeholder->is_in_group || parameter->is_in_path || *extra_flags;
    check_oom(buffer_printf(template, "{%.0ld%s%s%s%s%s}", placeholder->index, placeholder->modifier,
                            has_flags ? "!" : "", placeholder->is_in_group ? "g" : "",
                            parameter->is_in_path ? "p" : "", extra_flags));
}

static void finish_argument(Buffer *template) {
    check_oom(buffer_append(template, "", 1));
}

/* A line for the shell */

/* Returns the position, from 1, of the parameter that has this value. */
static size_t add_scalar(ScriptParameters *parameters, Parameter parameter) {
    size_t count = parameters->scalars.size / sizeof(Parameter);
    for (size_t i = 0; i < count; i++) {
        Parameter *other = (Parameter *)parameters->scalars.data + i;
        if (is_same_value(&other->placeholder, &parameter.placeholder)) {
            other->is_in_path |= parameter.is_in_path;
            return i + 1;
        }
    }
    check_oom(buffer_append(&parameters->scalars, &parameter, sizeof(parameter)));
    return count + 1;
}

static int add_parameter(const ItemLayout *layout, Script *script, ScriptParameters *parameters,
                         Parameter parameter, const char *text) {
    const Placeholder *placeholder = &parameter.placeholder;
    const char *rest = text + placeholder->length, *cause = script_check_position(script, rest);
    if (!cause && is_list(layout, placeholder)) {
        cause =
            parameters->list.placeholder.kind && !is_same_value(&parameters->list.placeholder, placeholder)
                ? "beside another placeholder that has several values. Write a loop: for x in {}; do ...; "
                  "done"
                : script_check_list_position(script, rest, layout->repeats_arguments);
    }
    if (cause)
        return print_usage_error("%.*s cannot be used %s.", (int)placeholder->length ?: 2,
                                 *text ? text : "{}", cause);
    if (placeholder->kind == PLACEHOLDER_SLOT) {
        script_add_variable(script, "EXECUTOR_SLOT");
    } else if (is_list(layout, placeholder)) {
        parameter.is_in_path |= parameters->list.is_in_path;
        parameters->list = parameter;
        script_add_list(script);
    } else {
        script_add_parameter(script, add_scalar(parameters, parameter), rest);
    }
    return 0;
}

static int parse_script(const ItemLayout *layout, const char *line, Script *script,
                        ScriptParameters *parameters) {
    bool has_placeholder = false;
    for (const char *text = line; *text;) {
        Parameter parameter;
        int r = read_placeholder(layout, line, text, &parameter);
        if (r == 0 && parameter.placeholder.kind)
            r = add_parameter(layout, script, parameters, parameter, text);
        if (r != 0)
            return r;
        has_placeholder |= parameter.placeholder.kind != PLACEHOLDER_NONE;
        text +=
            parameter.placeholder.length ?: script_add_code(script, text) + parameter.placeholder.is_escaped;
    }
    if (has_placeholder || layout->items_per_command == 0)
        return 0;

    /* After nothing but assignments, the item would be the name of a program. */
    if (!script_takes_argument(script) || pattern_matches("^( *[[:alpha:]_][[:alnum:]_]*=[^ ]*)+ *$", line))
        return print_usage_error(
            "The item cannot be the last argument of this line. Write {} where it belongs.");
    script_add_code(script, " ");
    return add_parameter(layout, script, parameters, (Parameter){whole_item}, "");
}

static bool may_evaluate_subscripts(const char *shell, const char *line) {
    STRV_FOREACH(variable, environ)
        if (strncmp(*variable, "BASH_FUNC_", strlen("BASH_FUNC_")) == 0 && script_has_arithmetic(*variable))
            return true;

    /* zsh also evaluates the arguments of printf, exit and other builtins. */
    return script_has_arithmetic(line) || pattern_matches("zsh[^/]*$", shell);
}

static int compile_script(const ItemLayout *layout, const char *shell, const char *line, bool has_arithmetic,
                          Buffer *template) {
    if (!pattern_matches("(^|/)(r?ba|da|a|[lmo]?k|z|ya|po)?sh[-.0-9]*(static)?$", shell))
        return print_usage_error(
            "map cannot quote items for --shell=%s: expected sh, bash, dash, ksh or zsh. Without "
            "--shell, `map %s -c LINE` passes the item as an argument.",
            shell, shell);
    _cleanup_(script_clear) Script script = {};
    _cleanup_(script_parameters_clear) ScriptParameters parameters = {};
    int r = parse_script(layout, line, &script, &parameters);
    if (r != 0)
        return r;

    _cleanup_free_ char *code = script_get_text(&script);
    const char *const arguments[] = {shell, "-c", code, "sh"};
    for (size_t i = 0; i < ELEMENTSOF(arguments); i++) {
        check_oom(template_escape(template, arguments[i], strlen(arguments[i])));
        finish_argument(template);
    }
    if (parameters.list.placeholder.kind)
        check_oom(buffer_append(&parameters.scalars, &parameters.list, sizeof(Parameter)));
    for (size_t i = 0; i < parameters.scalars.size / sizeof(Parameter); i++) {
        append_placeholder(template, (Parameter *)parameters.scalars.data + i, has_arithmetic ? "a" : "");
        finish_argument(template);
    }
    return 0;
}

/* A command without a shell */

/* The slot is known only when the task starts, so a shell inserts it. */
static int compile_slot_command(const ItemLayout *layout, char *const *command, Buffer *template) {
    _cleanup_(buffer_clear) Buffer line = {};
    check_oom(buffer_printf(&line, "exec "));
    check_oom(argv_join(&line, command));
    return compile_script(layout, "/bin/sh", line.data, false, template);
}

static int append_parameter(const ItemLayout *layout, const Parameter *parameter, const char *argument,
                            bool is_script, Buffer *template) {
    const Placeholder *placeholder = &parameter->placeholder;
    bool has_several_values = is_list(layout, placeholder);

    /* The program would run the first copy of the script, and ignore the others. */
    if (has_several_values && is_script && strpbrk(argument, " \t\n"))
        return print_usage_error(
            "A placeholder in '%.80s' has several values, which would split that argument. "
            "Use --shell, or {1}, {2} and so on.",
            argument);
    bool should_splice = has_several_values && placeholder->index == 0 && !layout->repeats_arguments &&
                         strlen(argument) > placeholder->length;
    append_placeholder(template, parameter, placeholder->is_in_group ? "d" : should_splice ? "s" : "");
    return 0;
}

static void flush_text(Buffer *text, Buffer *template) {
    check_oom(template_escape(template, text->data, TAKE(text->size, 0)));
}

static int compile_arguments(const ItemLayout *layout, char *const *command, const char *line,
                             Buffer *template) {
    _cleanup_(buffer_clear) Buffer literal = {};
    bool has_placeholder = false;
    const char *text = line;
    STRV_FOREACH(argument, command) {
        bool is_script =
            argument > command && (strcmp(argument[-1], "-c") == 0 || strcmp(argument[-1], "-e") == 0);
        const char *end = text + strlen(*argument);
        while (text < end) {
            Parameter parameter;
            int r = read_placeholder(layout, line, text, &parameter);
            if (r != 0)
                return r;
            if (parameter.placeholder.kind == PLACEHOLDER_SLOT) {
                template->size = 0;
                return compile_slot_command(layout, command, template);
            }
            if (!parameter.placeholder.kind || text + parameter.placeholder.length > end) {
                check_oom(buffer_append(&literal, text, 1));
                text += 1 + parameter.placeholder.is_escaped;
                continue;
            }
            flush_text(&literal, template);
            r = append_parameter(layout, &parameter, *argument, is_script, template);
            if (r != 0)
                return r;
            has_placeholder = true;
            text += parameter.placeholder.length;
        }
        flush_text(&literal, template);
        finish_argument(template);
        text = end + 1;
    }
    if (!has_placeholder && layout->items_per_command > 0)
        check_oom(nulstr_append(template, "{}", 2));
    return 0;
}

int compile_template(char *const *command, const ItemLayout *layout, Buffer *template) {
    _cleanup_(buffer_clear) Buffer joined = {};
    STRV_FOREACH(argument, command)
        check_oom(buffer_printf(&joined, "%s%s", argument == command ? "" : " ", *argument));
    const char *shell = task_options_get_shell(), *line = joined.data ?: "";
    int r = shell ? compile_script(layout, shell, line, may_evaluate_subscripts(shell, line), template)
                  : compile_arguments(layout, command, line, template);
    Error error = {};
    return r ?: template_check(template, &error) < 0 ? print_usage_error("%s", error.message) : 0;
}
