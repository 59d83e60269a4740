#include "task-spec.h"

#include <stdlib.h>
#include <string.h>

#include "basic/cleanup.h"
#include "task-columns.h"

#define FREE_OPTION(column, type, ...) COLUMN_FREE_##type(spec->column);
#define FREE_BLOB(column, ...) buffer_clear(&spec->column);
#define ADD_BLOB_SIZE(column, ...) size += spec->column.size;

void task_spec_clear(TaskSpec *spec) {
    TASK_OPTION_COLUMNS(FREE_OPTION)
    TASK_BLOB_COLUMNS(FREE_BLOB)
    free(spec->label);
    free(spec->unique_key);
    *spec = (TaskSpec){};
}

size_t task_spec_get_shared_bytes(const TaskSpec *spec) {
    size_t size = 0;
    TASK_BLOB_COLUMNS(ADD_BLOB_SIZE)
    return size;
}

static int compare_names(const void *left, const void *right) {
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    return strncmp(a, b, strcspn(a, "=") + 1);
}

int environment_overlay(Buffer *environment, const Buffer *overrides) {
    if (overrides->size == 0)
        return 0;

    _cleanup_(buffer_clear) Buffer merged = {}, names = {};
    int r = buffer_reserve(&merged, environment->size + overrides->size);
    if (r >= 0 && environment->size > 0)
        r = nulstr_build_index(overrides, compare_names, &names);
    for (const char *variable = NULL; r >= 0 && (variable = nulstr_next(environment, variable));)
        if (!nulstr_index_contains(&names, compare_names, variable))
            r = nulstr_append(&merged, variable, strlen(variable));
    if (r >= 0)
        r = buffer_append(&merged, overrides->data, overrides->size);
    if (r >= 0)
        merged = TAKE(*environment, merged);
    return r;
}

int commands_end_command(Commands *commands) {
    return buffer_append(&commands->ends, &commands->arguments.size, sizeof(size_t));
}

size_t commands_get_count(const Commands *commands) {
    return commands->ends.size / sizeof(size_t);
}

void commands_clear(Commands *commands) {
    buffer_clear(&commands->arguments);
    buffer_clear(&commands->ends);
}

Buffer commands_get(const Commands *commands, size_t index) {
    const size_t *ends = (const size_t *)commands->ends.data;
    size_t start = index > 0 ? ends[index - 1] : 0;
    if (ends[index] == start)
        return (Buffer){};
    return (Buffer){.data = commands->arguments.data + start, .size = ends[index] - start};
}

uint32_t task_spec_get_stored_bytes(const TaskSpec *spec, const Commands *commands, size_t index) {
    size_t shared_size = index == 0 ? task_spec_get_shared_bytes(spec) : 0;
    size_t text_size = strlen(spec->directory ?: "") + strlen(spec->label ?: "") +
                       strlen(spec->after_label ?: "") + strlen(spec->unique_key ?: "");
    return (uint32_t)(commands_get(commands, index).size + shared_size + text_size);
}
