/* The sizes that a program was compiled with: see executor_get_layout(). */
#pragma once

#include <string.h>

#include "../executor.h"

/* Indexes into a layout. */
enum {
    LAYOUT_CONFIG,
    LAYOUT_QUEUE,
    LAYOUT_STATS,
    LAYOUT_WORK,
};

/* Whether the library knows every struct and member of the program's. */
static inline bool layout_is_supported(const size_t *layout) {
    const size_t *own = executor_get_layout();

    for (size_t i = 0; layout[i] != 0; i++)
        if (layout[i] > own[i])
            return false;
    return true;
}

/* Copies between two versions of a struct. Members that `source` lacks become 0. */
static inline void layout_copy(void *target, size_t target_size, const void *source, size_t source_size) {
    memset(target, 0, target_size);
    memcpy(target, source, source_size < target_size ? source_size : target_size);
}
