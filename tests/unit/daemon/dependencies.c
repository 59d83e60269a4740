#include <string.h>

#include "basic/clock.h"
#include "scheduler-fixture.h"
#include "scheduler/dispatch.h"
#include "scheduler/wait-group.h"
#include "store/dependencies.h"

#define UID 1000

static TestSubmission *create_dependent(size_t command_count, uint64_t first_id, size_t dependency_count) {
    TestSubmission *test = create_submission(UID, command_count);
    for (uint64_t id = first_id; id < first_id + dependency_count; id++)
        assert_true(buffer_append(&test->submission.after, &id, sizeof(id)) >= 0);
    return test;
}

/* Stands in for a pool thread. The stored row is not updated. */
static void finish_successfully(uint64_t id) {
    Task *task = get_task(id);
    assert_true(executor_remove(test_pool->executor, &task->work) > 0);
    task_finish(task, &(TaskOutcome){.state = TASK_SUCCEEDED});
}

static void test_tasks_wait_for_all_dependencies(void **state) {
    uint64_t dependency_id = await_first_id(create_submission(UID, 2));
    uint64_t id = await_first_id(create_dependent(2, dependency_id, 2));
    char reason[ERROR_MESSAGE_MAX];
    wait_group_format_reason(get_task(id)->wait_group, false, reason);
    assert_non_null(strstr(reason, "and 1 more"));

    finish_successfully(dependency_id + 1);
    assert_int_equal(get_task(id)->location, LOCATION_WAIT_GROUP);
    finish_successfully(dependency_id);
    assert_true(get_task(id)->is_queued && get_task(id + 1)->is_queued);
}

static void test_failure_cancels_dependents_transitively(void **state) {
    uint64_t root_id = submit_task(UID, 0);
    uint64_t child_id = await_first_id(create_dependent(1, root_id, 1));
    uint64_t grandchild_id = await_first_id(create_dependent(1, child_id, 1));
    task_cancel(get_task(root_id), CAUSE_CANCEL);
    assert_int_equal(await_final_state(grandchild_id), TASK_CANCELLED);
    assert_int_equal(await_final_state(child_id), TASK_CANCELLED);
}

static void test_dependency_that_failed_earlier_cancels_the_task(void **state) {
    uint64_t dependency_id = submit_task(UID, 0);
    task_cancel(get_task(dependency_id), CAUSE_CANCEL);
    await_final_state(dependency_id);
    assert_int_equal(await_final_state(await_first_id(create_dependent(1, dependency_id, 1))),
                     TASK_CANCELLED);
}

static void test_unknown_dependency_is_rejected(void **state) {
    assert_int_equal(await_submission(create_dependent(1, 1000000, 1))->error.kind, ERROR_NO_SUCH_TASK);
    assert_int_equal(test_pool->tasks.unfinished_count, 0);
}

static void test_cancelling_one_task_leaves_its_group_waiting(void **state) {
    uint64_t dependency_id = submit_task(UID, 0);
    uint64_t id = await_first_id(create_dependent(2, dependency_id, 1));
    task_cancel(get_task(id), CAUSE_CANCEL);
    assert_int_equal(await_final_state(id), TASK_CANCELLED);
    assert_int_equal(get_task(id + 1)->location, LOCATION_WAIT_GROUP);
}

static void test_waiting_tasks_bypass_the_queue_capacity(void **state) {
    configure_queue("1", "abort");
    uint64_t dependency_id = submit_task(UID, 0);
    await_first_id(create_dependent(3, dependency_id, 1));
    finish_successfully(dependency_id);
    assert_int_equal(get_queue_size(), 3);
}

static void test_delay_outlasts_the_dependencies(void **state) {
    uint64_t dependency_id = submit_task(UID, 0);
    TestSubmission *test = create_dependent(1, dependency_id, 1);
    test->submission.delay_usec = USEC_PER_DAY;
    uint64_t id = await_first_id(test);
    finish_successfully(dependency_id);
    assert_int_equal(get_task(id)->location, LOCATION_WAIT_GROUP);
}

static uint64_t submit_with_conditions(const uint64_t *conditions, size_t count) {
    TestSubmission *test = create_submission(UID, 1);
    assert_true(buffer_append(&test->submission.after, conditions, count * sizeof(*conditions)) >= 0);
    return await_first_id(test);
}

static uint64_t submit_with_condition(DependencyKind kind, uint64_t id) {
    return submit_with_conditions(&(uint64_t){dependency_encode(kind, id)}, 1);
}

static void finish_unsuccessfully(uint64_t id) {
    task_cancel(get_task(id), CAUSE_CANCEL);
    await_final_state(id);
}

static void test_after_any_accepts_either_outcome(void **state) {
    uint64_t first_id = await_first_id(create_submission(UID, 2));
    const uint64_t conditions[] = {dependency_encode(DEPENDENCY_AFTER_ANY, first_id),
                                   dependency_encode(DEPENDENCY_AFTER_ANY, first_id + 1)};
    uint64_t id = submit_with_conditions(conditions, ELEMENTSOF(conditions));
    finish_unsuccessfully(first_id);
    assert_int_equal(get_task(id)->location, LOCATION_WAIT_GROUP);
    finish_successfully(first_id + 1);
    assert_true(get_task(id)->is_queued);
}

static void test_after_failure_requires_a_failure(void **state) {
    uint64_t first_id = await_first_id(create_submission(UID, 2));
    uint64_t queued_id = submit_with_condition(DEPENDENCY_AFTER_FAILURE, first_id);
    uint64_t cancelled_id = submit_with_condition(DEPENDENCY_AFTER_FAILURE, first_id + 1);
    finish_unsuccessfully(first_id);
    finish_successfully(first_id + 1);
    assert_true(get_task(queued_id)->is_queued);
    assert_int_equal(await_final_state(cancelled_id), TASK_CANCELLED);
    assert_true(get_task(submit_with_condition(DEPENDENCY_AFTER_FAILURE, first_id))->is_queued);
}

static void test_contradictory_conditions_cancel_the_task(void **state) {
    uint64_t dependency_id = submit_task(UID, 0);
    const uint64_t conditions[] = {dependency_encode(DEPENDENCY_AFTER_FAILURE, dependency_id), dependency_id};
    uint64_t id = submit_with_conditions(conditions, ELEMENTSOF(conditions));
    finish_unsuccessfully(dependency_id);
    assert_int_equal(await_final_state(id), TASK_CANCELLED);
}

static void test_hold_outlasts_the_dependencies(void **state) {
    uint64_t dependency_id = submit_task(UID, 0);
    Task *task = get_task(submit_with_condition(DEPENDENCY_AFTER, dependency_id));
    assert_true(wait_group_hold_task(task));
    finish_successfully(dependency_id);
    assert_int_equal(task->location, LOCATION_WAIT_GROUP);
    wait_group_release_task(task);
    assert_true(task->is_queued);
    assert_int_equal(test_pool->components.wait_groups->held_count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_tasks_wait_for_all_dependencies),
        POOL_TEST(test_failure_cancels_dependents_transitively),
        POOL_TEST(test_dependency_that_failed_earlier_cancels_the_task),
        POOL_TEST(test_unknown_dependency_is_rejected),
        POOL_TEST(test_cancelling_one_task_leaves_its_group_waiting),
        POOL_TEST(test_waiting_tasks_bypass_the_queue_capacity),
        POOL_TEST(test_delay_outlasts_the_dependencies),
        POOL_TEST(test_after_any_accepts_either_outcome),
        POOL_TEST(test_after_failure_requires_a_failure),
        POOL_TEST(test_contradictory_conditions_cancel_the_task),
        POOL_TEST(test_hold_outlasts_the_dependencies),
    };
    return cmocka_run_group_tests(tests, fixture_set_up_group, fixture_tear_down_group);
}
