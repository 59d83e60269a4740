#include "chunk-size.h"

#include <sys/param.h>

#include "basic/clock.h"

#define TARGET_RUN_USEC (250 * USEC_PER_MSEC)
#define TARGET_STARTUP_RATIO 10 /* for a command whose start-up alone is near TARGET_RUN_USEC */
#define GROWTH_FACTOR 8
#define FIRST_CHUNKS_PER_SLOT 64
#define FIRST_ITEMS_MAX 32
#define CHUNKS_PER_SLOT_MIN 8 /* so that a run of slow items in the middle is shared among the slots */
#define REMAINING_CHUNKS_PER_SLOT 2
#define LAST_CHUNK_DIVISOR 8 /* of the largest chunk: a smaller one costs more than it saves */

void chunk_sizer_add_run(ChunkSizer *sizer, uint64_t item_count, uint64_t run_usec) {
    run_usec = MAX(run_usec, 1);
    sizer->shortest_run_usec = MIN(sizer->shortest_run_usec ?: run_usec, run_usec);

    uint64_t target_usec = MAX(TARGET_RUN_USEC, sizer->shortest_run_usec * TARGET_STARTUP_RATIO);
    uint64_t size = MIN(item_count * target_usec / run_usec, item_count * GROWTH_FACTOR);

    /* A small chunk that finished early is no reason to shrink. */
    sizer->size = MIN(MAX(size, run_usec < target_usec ? sizer->size : 1), CHUNK_ITEMS_MAX);
}

uint64_t chunk_sizer_get_size(const ChunkSizer *sizer, uint64_t remaining_count, uint64_t total_count,
                              uint64_t slot_count) {
    uint64_t size,
        largest_size = MIN(sizer->size, howmany(total_count, MAX(slot_count, 1) * CHUNKS_PER_SLOT_MIN));
    if (slot_count <= 1)
        size = CHUNK_ITEMS_MAX;
    else if (total_count <= 2 * slot_count)
        size = howmany(total_count, slot_count);
    else if (sizer->size == 0)
        size = MIN(howmany(remaining_count, slot_count * FIRST_CHUNKS_PER_SLOT), FIRST_ITEMS_MAX);
    else
        size = MIN(largest_size, MAX(howmany(remaining_count, slot_count * REMAINING_CHUNKS_PER_SLOT),
                                     largest_size / LAST_CHUNK_DIVISOR));
    return MIN(size, remaining_count);
}
