#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "store/batch-summary.h"
#include "store/formats.h"
#include "store/part-items.h"
#include "store/part-tasks.h"
#include "store/task-filter.h"
#include "store/tasks.h"

#define LABEL "batch"
#define ITEM_COUNT 10
#define CHUNK_ITEMS 2

static const TaskSpec spec = {.label = (char[]){LABEL}};

static int create_part(void **state) {
    _cleanup_(buffer_clear) Buffer items = {};
    PartRow row = {.items_per_task = CHUNK_ITEMS, .next_sequence_number = 1};
    assert_true(db_open(":memory:", true, (Db **)state) >= 0);
    for (size_t i = 0; i < STORE_FORMAT; i++)
        assert_true(db_run_script(*state, format_steps[i].definitions) >= 0);
    for (size_t i = 0; i < ITEM_COUNT; i++)
        assert_int_equal(packed_items_append(&items, &(Buffer){.data = (char[]){"x"}, .size = 2}), 0);
    assert_true(store_insert_part(*state, &(PartIdentity){0, LABEL, "default", "root"}, &(PartDefinition){},
                                  0, &row) >= 0);
    assert_true(store_append_items(*state, row.id, 0, &items, true) >= 0);
    return 0;
}

static int close_store(void **state) {
    db_close(*state);
    return 0;
}

static int insert_task(Db *db, uint64_t id, uint64_t first_item, bool is_retry) {
    _cleanup_(commands_clear) Commands commands = {};
    assert_int_equal(nulstr_append(&commands.arguments, "true", 4) ?: commands_end_command(&commands), 0);
    NewTasks tasks = {.executor = "default",
                      .user = "root",
                      .spec = &spec,
                      .first_id = id,
                      .count = 1,
                      .commands = &commands,
                      .part_id = 1,
                      .ranges = &(ItemRange){first_item, CHUNK_ITEMS, 1}};
    return store_insert_part_tasks(db, &tasks, is_retry);
}

static void fail_task(Db *db, uint64_t id) {
    assert_int_equal(store_drop_task(db, id, TASK_FAILED, CAUSE_NONE, NULL), 1);
}

static void assert_counts(Db *db, uint64_t queued_count, uint64_t failed_count, uint64_t cancelled_count) {
    _cleanup_(batch_summary_clear) BatchSummary summary = {};
    assert_int_equal(store_summarize_batch(db, 0, LABEL, &summary), 1);
    assert_int_equal(summary.counts.by_state[TASK_QUEUED], queued_count);
    assert_int_equal(summary.counts.by_state[TASK_FAILED], failed_count);
    assert_int_equal(summary.counts.by_state[TASK_CANCELLED], cancelled_count);
    assert_int_equal(item_counts_sum(&summary.counts, STATES_ALL), ITEM_COUNT);
}

static void test_items_get_only_one_task(void **state) {
    assert_int_equal(insert_task(*state, 1, 0, false), 1);
    assert_int_equal(insert_task(*state, 2, 0, false), 0);
    fail_task(*state, 1);
    assert_int_equal(insert_task(*state, 2, 0, true), 0);
    assert_true(store_retry_part(*state, 1, 1U << TASK_FAILED, &spec, 0) >= 0);
    assert_int_equal(insert_task(*state, 2, 0, true), 1);
    fail_task(*state, 2);
    assert_int_equal(insert_task(*state, 3, 0, true), 0);
    assert_counts(*state, 8, 2, 0);
}

static void test_counts_add_up_when_tasks_are_deleted_during_a_retry(void **state) {
    for (uint64_t id = 1; id <= 3; id++) {
        assert_int_equal(insert_task(*state, id, (id - 1) * CHUNK_ITEMS, false), 1);
        fail_task(*state, id);
    }
    assert_int_equal(store_delete_tasks(*state, &(uint64_t){1}, 1, false), 1);
    assert_true(store_stop_part(*state, 1, CAUSE_HALT) >= 0);
    assert_counts(*state, 0, 6, 4);

    assert_true(store_retry_part(*state, 1, 1U << TASK_FAILED, &spec, 0) >= 0);
    assert_int_equal(store_delete_tasks(*state, &(uint64_t){2}, 1, false), 1);
    assert_counts(*state, 6, 0, 4);
    assert_int_equal(insert_task(*state, 4, 0, true), 1);
    assert_counts(*state, 6, 0, 4);

    assert_true(store_stop_part(*state, 1, CAUSE_CANCEL) >= 0);
    assert_counts(*state, 2, 4, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_items_get_only_one_task, create_part, close_store),
        cmocka_unit_test_setup_teardown(test_counts_add_up_when_tasks_are_deleted_during_a_retry, create_part,
                                        close_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
