#include <string.h>

#include "basic/clock.h"
#include "core/pool-status.h"
#include "core/task-read.h"
#include "scheduler-fixture.h"
#include "scheduler/dispatch.h"

#define UID 1000

static size_t get_id_count(const AdmissionResult *result) {
    return result->ids.size / sizeof(uint64_t);
}

static void test_batch_is_stored_before_its_ids_are_returned(void **state) {
    TestSubmission *test = create_submission(UID, 3);
    start_submission(test);
    assert_false(test->is_finished);

    uint64_t first_id = await_first_id(test);
    assert_int_equal(get_id_count(&test->admission.result), 3);
    assert_int_equal(get_queue_size(), 3);
    for (uint64_t id = first_id; id < first_id + 3; id++) {
        TaskStatusRow row = {};
        assert_true(task_read_status(test_pool->registry, id, &row, &(Error){}) >= 0);
        assert_int_equal(row.owner, UID);
    }
}

static void test_abort_admits_the_commands_that_fit(void **state) {
    configure_queue("2", "abort");
    const AdmissionResult *result = await_submission(create_submission(UID, 5));
    assert_int_equal(get_id_count(result), 2);
    assert_int_equal(result->error.kind, ERROR_REJECTED);
    assert_int_equal(test_pool->tasks.unfinished_count, 2);
}

static void test_caller_runs_creates_no_task(void **state) {
    configure_queue("1", "caller-runs");
    uint64_t id = submit_task(UID, 0);
    assert_int_equal(await_submission(create_submission(UID, 1))->error.kind, ERROR_CALLER_RUNS);
    assert_int_equal(test_pool->registry->tasks.last_id, id);
}

static void test_discard_drops_the_new_task(void **state) {
    configure_queue("1", "discard");
    uint64_t old_id = submit_task(UID, 0);
    assert_int_equal(await_final_state(submit_task(UID, 0)), TASK_DISCARDED);
    assert_true(get_task(old_id)->is_queued);
}

static void test_discard_oldest_displaces_a_task_of_the_same_user(void **state) {
    configure_queue("2", "discard-oldest");
    uint64_t other_user_id = submit_task(UID + 1, 0), old_id = submit_task(UID, 0);
    uint64_t new_id = submit_task(UID, 0);
    assert_int_equal(await_final_state(old_id), TASK_DISCARDED);
    assert_true(get_task(other_user_id)->is_queued && get_task(new_id)->is_queued);
}

static void test_block_admits_in_arrival_order(void **state) {
    configure_queue("1", "block");
    uint64_t queued_id = submit_task(UID, 0);
    TestSubmission *first = create_submission(UID, 1), *second = create_submission(UID, 1);
    start_submission(first);
    start_submission(second);
    assert_true(first->admission.is_blocked && second->admission.is_blocked);

    task_cancel(get_task(queued_id), CAUSE_CANCEL);
    assert_int_equal(await_first_id(first), queued_id + 1);
    assert_true(second->admission.is_blocked);

    task_cancel(get_task(queued_id + 1), CAUSE_CANCEL);
    assert_int_equal(await_first_id(second), queued_id + 2);
    assert_false(test_pool->has_blocked_submissions);
}

static void test_block_timeout_counts_as_a_rejection(void **state) {
    configure_queue("1", "block");
    TestSubmission *test = create_submission(UID, 2);
    test->submission.block_usec = USEC_PER_MSEC;
    const AdmissionResult *result = await_submission(test);
    assert_int_equal(get_id_count(result), 1);
    assert_int_equal(result->error.kind, ERROR_REJECTED);

    PoolStatus status;
    pool_get_status(test_pool, &status);
    assert_int_equal(status.rejected_count, 1);
}

static void test_shutdown_rejects_a_blocked_submission(void **state) {
    configure_queue("1", "block");
    submit_task(UID, 0);
    TestSubmission *test = create_submission(UID, 1);
    start_submission(test);
    pool_set_run_state(test_pool, STORED_SHUTDOWN, false);
    admissions_resume(test_pool);
    assert_int_equal(await_submission(test)->error.kind, ERROR_SHUT_DOWN);
}

static ErrorKind submit_with_key(uid_t uid) {
    TestSubmission *test = create_submission(uid, 1);
    test->submission.spec.unique_key = strdup("key");
    return await_submission(test)->error.kind;
}

static void test_unique_key_is_per_user_and_ends_with_its_task(void **state) {
    assert_int_equal(submit_with_key(UID), ERROR_NONE);
    uint64_t id = test_pool->registry->tasks.last_id;
    assert_int_equal(submit_with_key(UID), ERROR_BUSY);
    assert_int_equal(submit_with_key(UID + 1), ERROR_NONE);

    task_cancel(get_task(id), CAUSE_CANCEL);
    assert_int_equal(await_final_state(id), TASK_CANCELLED);
    assert_int_equal(submit_with_key(UID), ERROR_NONE);
}

static void test_task_quota_limits_a_batch(void **state) {
    TestSubmission *test = create_submission(UID, 3);
    Account *owner = test->submission.owner;
    uint64_t used_count = owner->limits[QUOTA_TASKS] - 2;
    account_charge(owner, QUOTA_TASKS, used_count, NULL);
    const AdmissionResult *result = await_submission(test);
    account_release(owner, QUOTA_TASKS, used_count);
    assert_int_equal(get_id_count(result), 2);
    assert_int_equal(result->error.kind, ERROR_LIMITS_EXCEEDED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_batch_is_stored_before_its_ids_are_returned),
        POOL_TEST(test_abort_admits_the_commands_that_fit),
        POOL_TEST(test_caller_runs_creates_no_task),
        POOL_TEST(test_discard_drops_the_new_task),
        POOL_TEST(test_discard_oldest_displaces_a_task_of_the_same_user),
        POOL_TEST(test_block_admits_in_arrival_order),
        POOL_TEST(test_block_timeout_counts_as_a_rejection),
        POOL_TEST(test_shutdown_rejects_a_blocked_submission),
        POOL_TEST(test_unique_key_is_per_user_and_ends_with_its_task),
        POOL_TEST(test_task_quota_limits_a_batch),
    };
    return cmocka_run_group_tests(tests, fixture_set_up_group, fixture_tear_down_group);
}
