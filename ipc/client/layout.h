/* The sizes that the program was compiled with: see executor_client_get_layout(). */
#pragma once

#include "executor-client.h"

typedef enum LayoutIndex {
    LAYOUT_CLIENT_OPTIONS,
    LAYOUT_TASK_OPTIONS,
    LAYOUT_TASK_FILTER,
    LAYOUT_CALL_STREAM,
    LAYOUT_REPLY,
    LAYOUT_TASK_INFO,
    LAYOUT_SETTING,
    LAYOUT_EXECUTOR_INFO,
    LAYOUT_SERVICE_INFO,
    LAYOUT_METRICS,
    LAYOUT_PART_INFO,
    LAYOUT_BATCH_INFO,
    LAYOUT_ITEM_RESULT,
    LAYOUT_ITEMS,
    LAYOUT_PART_OPTIONS,
    LAYOUT_RESULT_FILTER,
    LAYOUT_COUNT,
} LayoutIndex;

typedef struct Layout {
    size_t sizes[LAYOUT_COUNT]; /* none above the library's own; 0 for a struct that the program lacks */
    bool is_newer;              /* the program has members that the library lacks */
} Layout;

Layout layout_from_sizes(const size_t *sizes);

/* Copies the program's struct, which may be NULL, over the zeroed `target`, and returns `target`. */
const void *layout_import(const Layout *layout, LayoutIndex index, const void *source, void *target);

/* The same, into a copy that lasts until the end of the enclosing block. */
#define LAYOUT_IMPORT(layout, index, source)                                                                 \
    layout_import(layout, index, source, &(__typeof__((void)0, *(source))){})
