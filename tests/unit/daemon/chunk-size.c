#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/chunk-size.h"

#define STARTUP_USEC 1000
#define SLOT_COUNT 4

typedef struct Schedule {
    uint64_t duration_usec, work_usec;
    size_t chunk_count;
} Schedule;

/* `slow_count` items from `first_slow_index` take `slow_usec` instead of 5 us. The sizer learns of a chunk
 * when its slot takes the next. */
static Schedule simulate_run(uint64_t item_count, uint64_t first_slow_index, uint64_t slow_count,
                             uint64_t slow_usec) {
    struct {
        uint64_t end_usec, item_count, run_usec;
    } slots[SLOT_COUNT] = {}, *slot;
    ChunkSizer sizer = {};
    Schedule schedule = {};

    for (uint64_t index = 0; index < item_count; schedule.chunk_count++) {
        slot = slots;
        for (size_t i = 1; i < SLOT_COUNT; i++)
            slot = slots[i].end_usec < slot->end_usec ? &slots[i] : slot;
        if (slot->item_count > 0)
            chunk_sizer_add_run(&sizer, slot->item_count, slot->run_usec);

        slot->item_count = chunk_sizer_get_size(&sizer, item_count - index, item_count, SLOT_COUNT);
        assert_in_range(slot->item_count, 1, item_count - index);
        slot->run_usec = STARTUP_USEC;
        for (uint64_t end = index + slot->item_count; index < end; index++)
            slot->run_usec +=
                index >= first_slow_index && index - first_slow_index < slow_count ? slow_usec : 5;
        slot->end_usec += slot->run_usec;
        schedule.work_usec += slot->run_usec;
        schedule.duration_usec =
            slot->end_usec > schedule.duration_usec ? slot->end_usec : schedule.duration_usec;
    }
    return schedule;
}

static void test_cheap_items_share_few_commands(void **state) {
    assert_in_range(simulate_run(1000000, 0, 0, 0).chunk_count, 100, 200);
}

static void test_slow_items_keep_all_slots_busy(void **state) {
    static const uint64_t first_slow_indexes[] = {0, 10000, 19000};
    for (size_t i = 0; i < sizeof(first_slow_indexes) / sizeof(first_slow_indexes[0]); i++) {
        Schedule schedule = simulate_run(20000, first_slow_indexes[i], UINT64_MAX, 10000);
        assert_true(schedule.duration_usec * SLOT_COUNT < schedule.work_usec * 5 / 4);
    }
}

static void test_slow_items_in_the_middle_are_shared(void **state) {
    for (uint64_t first_slow_index = 2000; first_slow_index < 17000; first_slow_index += 1100) {
        Schedule schedule = simulate_run(20000, first_slow_index, 2400, 2000);
        assert_true(schedule.duration_usec * SLOT_COUNT < schedule.work_usec * 5 / 4);
    }
}

static void test_small_input_is_divided_evenly(void **state) {
    assert_int_equal(chunk_sizer_get_size(&(ChunkSizer){}, 3, 3, 1), 3);
    assert_int_equal(chunk_sizer_get_size(&(ChunkSizer){}, 7, 7, 4), 2);
    assert_int_equal(chunk_sizer_get_size(&(ChunkSizer){}, 1, 7, 4), 1);
}

static void test_slow_chunk_shrinks_the_next(void **state) {
    ChunkSizer sizer = {};
    chunk_sizer_add_run(&sizer, 100, 2000);
    assert_int_equal(sizer.size, 800);
    chunk_sizer_add_run(&sizer, 800, 20000000);
    assert_int_equal(sizer.size, 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cheap_items_share_few_commands),
        cmocka_unit_test(test_slow_items_keep_all_slots_busy),
        cmocka_unit_test(test_slow_items_in_the_middle_are_shared),
        cmocka_unit_test(test_small_input_is_divided_evenly),
        cmocka_unit_test(test_slow_chunk_shrinks_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
