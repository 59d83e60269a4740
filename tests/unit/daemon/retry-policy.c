#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "scheduler/retry-policy.h"

static const struct {
    TaskCause cause;
    int exit_code;
    TaskState final_state;
    bool is_retryable;
} results[] = {
    {CAUSE_NONE, 0, TASK_SUCCEEDED, false},
    {CAUSE_NONE, 1, TASK_FAILED, true},
    {CAUSE_NONE, -1, TASK_FAILED, true},
    {CAUSE_TIMEOUT, 0, TASK_TIMED_OUT, true},
    {CAUSE_VANISHED, -1, TASK_LOST, true},
    {CAUSE_WORKER, -1, TASK_FAILED, true},
    {CAUSE_STOP, -1, TASK_FAILED, true},
    {CAUSE_CANCEL, 0, TASK_CANCELLED, false},
    {CAUSE_CALLER_DISCONNECTED, -1, TASK_CANCELLED, false},
    {CAUSE_SHUTDOWN, -1, TASK_CANCELLED, false},
};

static void assert_next_states(Attempt *attempt, TaskCause end_cause, bool expects_retry) {
    attempt->has_run = true;
    for (size_t i = 0; i < ELEMENTSOF(results); i++) {
        attempt->result.cause = results[i].cause;
        attempt->result.exit_code = results[i].exit_code;
        assert_int_equal(retry_policy_get_next_state(attempt, end_cause),
                         expects_retry && results[i].is_retryable ? TASK_WAITING : results[i].final_state);
    }
}

static void test_last_attempt_is_final(void **state) {
    assert_next_states(&(Attempt){}, CAUSE_NONE, false);
}

static void test_failure_is_retried(void **state) {
    assert_next_states(&(Attempt){.may_retry = true}, CAUSE_NONE, true);
}

static void test_cancellation_prevents_a_retry(void **state) {
    assert_next_states(&(Attempt){.may_retry = true}, CAUSE_CANCEL, false);
    assert_next_states(&(Attempt){.may_retry = true}, CAUSE_SHUTDOWN, false);
}

static void test_service_stop_keeps_the_retry(void **state) {
    assert_next_states(&(Attempt){.may_retry = true}, CAUSE_STOP, true);
}

static void test_orphaned_run_is_not_retried(void **state) {
    assert_next_states(&(Attempt){.may_retry = true, .is_orphaned_run = true}, CAUSE_NONE, false);
}

static void test_attempt_that_never_started_is_queued_again(void **state) {
    assert_int_equal(retry_policy_get_next_state(&(Attempt){}, CAUSE_NONE), TASK_QUEUED);
    assert_int_equal(retry_policy_get_next_state(&(Attempt){}, CAUSE_CANCEL), TASK_QUEUED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_last_attempt_is_final),
        cmocka_unit_test(test_failure_is_retried),
        cmocka_unit_test(test_cancellation_prevents_a_retry),
        cmocka_unit_test(test_service_stop_keeps_the_retry),
        cmocka_unit_test(test_orphaned_run_is_not_retried),
        cmocka_unit_test(test_attempt_that_never_started_is_queued_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
