/* The columns of `results`. Each field of each part maps to one input column, whose name differs from those
 * of the outcome columns and of the part's other fields. Parts share the input columns of the same name. */
#pragma once

#include <json-c/json_object.h>

#include "basic/buffer.h"
#include "executor-client.h"

typedef enum OutcomeColumn {
    OUTCOME_ID,
    OUTCOME_STATE,
    OUTCOME_CODE,
    OUTCOME_CAUSE,
    OUTCOME_START_TIME,
    OUTCOME_FINISH_TIME,
    OUTCOME_RUN_TIME,
    OUTCOME_CPU_USAGE,
    OUTCOME_MEMORY_PEAK,
    OUTCOME_COLUMN_COUNT,
} OutcomeColumn;

extern const char *const outcome_column_names[OUTCOME_COLUMN_COUNT];

/* Zero-initialize it, and clear it with result_columns_clear(). */
typedef struct ResultColumns {
    char **names; /* of the input columns */
    size_t count;
    json_object *indexes; /* by name */

    char *const *header; /* of the selected part */
    size_t header_count;
    Buffer field_columns;    /* of size_t: the column of each of its fields */
    json_object *part_names; /* the set of their names */
} ResultColumns;

/* Selects the part with these field names, and adds their columns. `header` is borrowed, and may be NULL. */
void result_columns_select_part(ResultColumns *columns, char *const *header);

/* Returns the column of the selected part's field `field_index`, and adds it if it is new. */
size_t result_columns_get_index(ResultColumns *columns, size_t field_index);

void result_columns_clear(ResultColumns *columns);
