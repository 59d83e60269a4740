/* Chooses how many items a task gets when ItemsPerTask is automatic.
 *
 * Chunks start small, since an item's cost is unknown. They grow until a task runs long enough to hide the
 * cost of starting it. Each takes only a fraction of all items, and of the remaining ones, so that they
 * shrink towards the end and all slots finish together, wherever the slow items are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CHUNK_ITEMS_MAX 10000

/* All zeroes before the first measurement. */
typedef struct ChunkSizer {
    uint64_t size; /* that the measurements suggest */
    uint64_t shortest_run_usec;
} ChunkSizer;

void chunk_sizer_add_run(ChunkSizer *sizer, uint64_t item_count, uint64_t run_usec);

/* Returns 1 to `remaining_count`, which must not be 0. `total_count` includes the items that have a task. */
uint64_t chunk_sizer_get_size(const ChunkSizer *sizer, uint64_t remaining_count, uint64_t total_count,
                              uint64_t slot_count);
