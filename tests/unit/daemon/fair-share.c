#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "basic/cleanup.h"
#include "history/fair-share.h"

typedef struct TaskGroup {
    TaskSummary task;
    uint64_t count, expected_count; /* before and after the purge */
} TaskGroup;

/* As purge_run() does, with `groups` in the order of deletion: succeeded tasks first. */
static void assert_purge(uint64_t count_limit, uint64_t byte_limit, const TaskGroup *groups) {
    _cleanup_(fair_share_clear) FairShare shares = {.limit = {count_limit, byte_limit}};
    for (const TaskGroup *group = groups; group->count; group++)
        for (uint64_t i = 0; i < group->count; i++)
            assert_int_equal(fair_share_add(&shares, &group->task), 0);
    fair_share_compute(&shares);

    for (const TaskGroup *group = groups; group->count; group++) {
        uint64_t count = group->count;
        for (; count > 0 && fair_share_should_delete(&shares, &group->task); count--)
            fair_share_remove(&shares, &group->task);
        assert_int_equal(count, group->expected_count);
    }
    assert_false(fair_share_is_over_limit(&shares));
}

static void test_nothing_is_deleted_within_the_limits(void **state) {
    assert_purge(10, 0, (TaskGroup[]){{{.owner = 1}, 9, 9}, {{.owner = 2}, 1, 1}, {}});
}

static void test_unused_share_is_divided_among_the_other_users(void **state) {
    assert_purge(100, 0,
                 (TaskGroup[]){{{.owner = 1}, 10, 10}, {{.owner = 2}, 500, 45}, {{.owner = 3}, 60, 45}, {}});
}

static void test_byte_limit_deletes_only_tasks_with_bytes(void **state) {
    assert_purge(100, 1000,
                 (TaskGroup[]){{{.owner = 1}, 5, 5},
                               {{.owner = 1, .bytes = 100}, 20, 8},
                               {{.owner = 2, .bytes = 100}, 2, 2},
                               {}});
}

static void test_successes_keep_a_tenth_of_the_share(void **state) {
    assert_purge(100, 0, (TaskGroup[]){{{.has_succeeded = true}, 50, 10}, {{}, 100, 90}, {}});
}

static void test_resumable_tasks_count_only_as_bytes(void **state) {
    assert_purge(1, 30, (TaskGroup[]){{{.is_resumable = true, .bytes = 1}, 50, 30}, {{}, 5, 1}, {}});
}

static void test_zero_limit_deletes_everything(void **state) {
    assert_purge(0, 0, (TaskGroup[]){{{.owner = 1, .has_succeeded = true}, 3, 0}, {{.owner = 2}, 3, 0}, {}});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_nothing_is_deleted_within_the_limits),
        cmocka_unit_test(test_unused_share_is_divided_among_the_other_users),
        cmocka_unit_test(test_byte_limit_deletes_only_tasks_with_bytes),
        cmocka_unit_test(test_successes_keep_a_tenth_of_the_share),
        cmocka_unit_test(test_resumable_tasks_count_only_as_bytes),
        cmocka_unit_test(test_zero_limit_deletes_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
