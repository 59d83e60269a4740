#include "batch-text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "allocation.h"
#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/strv.h"
#include "contract/task-state.h"
#include "task-text.h"
#include "terminal.h"
#include "values.h"

static bool has_cause(const ExecutorItemResult *item, TaskCause cause) {
    return strcmp(item->cause, task_cause_names[cause]) == 0;
}

char *format_item_outcome(const ExecutorItemResult *item) {
    if (has_cause(item, CAUSE_NONE) && item->state == EXECUTOR_TASK_FAILED)
        return format_task_result(
            &(ExecutorTaskInfo){.code = item->code, .signal = item->signal, .error = ""});

    char *text;
    const char *state = executor_task_state_name(item->state);
    if (has_cause(item, CAUSE_NOT_STARTED))
        check_oom(asprintf(&text, "not started (%s)",
                           item->code == EXIT_NOT_FOUND        ? "command not found"
                           : item->code == EXIT_CANNOT_EXECUTE ? "cannot execute"
                                                               : "setup failed"));
    else if (has_cause(item, CAUSE_TIMEOUT))
        text = check_alloc(strdup("timed out"));
    else if (has_cause(item, CAUSE_NONE) || has_cause(item, CAUSE_CANCEL))
        text = check_alloc(strdup(state));
    else
        check_oom(asprintf(&text, "%s (%s)", state, item->cause));
    return text;
}

char *format_item_fields(const ExecutorItemResult *item, size_t width) {
    _cleanup_free_ char *fields = format_command(item->fields);
    size_t size = measure_text_prefix(fields, width, &(size_t){0});
    char *text;
    check_oom(asprintf(&text, "%.*s%s", (int)size, fields, fields[size] ? "..." : ""));
    return text;
}

/* Turns "{1/!p}" into "{1/}", or into "{NAME/}" if the column has a name, and "{\\" into "{". */
static char *simplify_placeholders(const char *text, char *const *columns) {
    Buffer out = {};
    for (const char *start; (start = strchr(text, '{'));) {
        check_oom(buffer_append(&out, text, (size_t)(++start - text)));
        const char *modifier = start + strspn(start, "-0123456789"),
                   *flags = modifier + strspn(modifier, "./");
        const char *end = *flags == '!' ? flags + 1 + strspn(flags + 1, "sgdpa") : flags;
        text = *end == '}' ? end : start + (*start == '\\');
        if (*end != '}')
            continue;
        size_t index = strtoul(start, NULL, 10);
        if (columns && index > 0 && index <= strv_length(columns) && *columns[index - 1]) {
            check_oom(buffer_printf(&out, "%s", columns[index - 1]));
            start = modifier;
        }
        check_oom(buffer_append(&out, start, (size_t)(flags - start)));
    }
    check_oom(buffer_printf(&out, "%s", text));
    return out.data;
}

char **format_template_arguments(char *const *command_template, char *const *columns) {
    char **arguments = NULL;
    STRV_FOREACH(argument, command_template) {
        _cleanup_free_ char *text = simplify_placeholders(*argument, columns);
        check_oom(strv_append(&arguments, text));
    }
    return arguments;
}

char *format_label_option(const char *option, const char *label) {
    return format_command((char *[]){(char *)option, (char *)label, NULL});
}
