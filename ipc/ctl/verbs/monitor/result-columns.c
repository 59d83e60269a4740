#include "result-columns.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "basic/cleanup.h"
#include "basic/strv.h"
#include "basic/text.h"
#include "format/allocation.h"
#include "format/json.h"
#include "format/values.h"

const char *const outcome_column_names[OUTCOME_COLUMN_COUNT] = {
    [OUTCOME_ID] = "Id",
    [OUTCOME_STATE] = "State",
    [OUTCOME_CODE] = "Code",
    [OUTCOME_CAUSE] = "Cause",
    [OUTCOME_START_TIME] = "StartTimeUSec",
    [OUTCOME_FINISH_TIME] = "FinishTimeUSec",
    [OUTCOME_RUN_TIME] = "RunTimeUSec",
    [OUTCOME_CPU_USAGE] = "CPUUsageUSec",
    [OUTCOME_MEMORY_PEAK] = "MemoryPeak",
};

void result_columns_select_part(ResultColumns *columns, char *const *header) {
    columns->indexes = columns->indexes ?: json_new_object();
    columns->header = header;
    columns->header_count = strv_length(header);
    columns->field_columns.size = 0;
    json_object_put(columns->part_names);
    columns->part_names = json_new_object();
    for (size_t i = 0; i < OUTCOME_COLUMN_COUNT; i++)
        json_set(columns->part_names, outcome_column_names[i], NULL);
    if (columns->header_count > 0)
        result_columns_get_index(columns, columns->header_count - 1);
}

/* A name that is in use gets the field's number as a suffix: "State" becomes "State_2". */
static char *make_name(const ResultColumns *columns, size_t field_index) {
    char *name;
    const char *text = field_index < columns->header_count ? columns->header[field_index] : "";
    if (*text) /* a JSON key must be UTF-8 */
        name = text_is_bus_string(text, strlen(text)) ? check_alloc(strdup(text)) : escape_text(text);
    else
        check_oom(asprintf(&name, "Field%zu", field_index + 1));
    while (json_object_object_get_ex(columns->part_names, name, NULL)) {
        _cleanup_free_ char *used_name = name;
        check_oom(asprintf(&name, "%s_%zu", used_name, field_index + 1));
    }
    return name;
}

static void add_field(ResultColumns *columns, size_t field_index) {
    _cleanup_free_ char *name = make_name(columns, field_index);
    json_object *existing = json_object_object_get(columns->indexes, name);
    size_t index = existing ? json_object_get_uint64(existing) : columns->count;
    if (!existing) {
        columns->names = check_alloc(reallocarray(columns->names, ++columns->count, sizeof(char *)));
        columns->names[index] = TAKE_PTR(name);
        json_set(columns->indexes, columns->names[index], json_from_uint64(index));
    }
    json_set(columns->part_names, columns->names[index], NULL);
    check_oom(buffer_append(&columns->field_columns, &index, sizeof(index)));
}

size_t result_columns_get_index(ResultColumns *columns, size_t field_index) {
    for (size_t i = columns->field_columns.size / sizeof(size_t); i <= field_index; i++)
        add_field(columns, i);
    return ((const size_t *)(const void *)columns->field_columns.data)[field_index];
}

void result_columns_clear(ResultColumns *columns) {
    json_object_put(columns->indexes);
    json_object_put(columns->part_names);
    for (size_t i = 0; i < columns->count; i++)
        free(columns->names[i]);
    free(columns->names);
    buffer_clear(&columns->field_columns);
}
