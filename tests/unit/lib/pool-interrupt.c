/* Each call that waits returns -EINTR in a task that is interrupted. */
#include "pool-support.h"

#define ROUND_COUNT 200

/* A call on `pool`, whose one worker is blocked by latches[0], made from a task of another pool. */
typedef struct BlockingCall {
    int (*call)(struct BlockingCall *call);
    Executor *pool;
    ExecutorFuture *future;
    _Atomic bool has_started;
    int result;
    bool is_still_interrupted;
} BlockingCall;

static int wait_for_future(BlockingCall *call) {
    return executor_future_wait(call->future, EXECUTOR_FOREVER, NULL);
}

static int wait_for_termination(BlockingCall *call) {
    return executor_await_termination(call->pool, EXECUTOR_FOREVER);
}

static int wait_for_capacity(BlockingCall *call) {
    return executor_execute_task(call->pool, &latches[1].task);
}

static void *make_call(void *arg) {
    BlockingCall *call = arg;

    call->has_started = true;
    call->result = call->call(call);
    call->is_still_interrupted = executor_interrupted();
    return NULL;
}

static ExecutorFuture *start_call(Executor *callers, BlockingCall *call) {
    ExecutorFuture *caller;

    assert_int_equal(executor_submit(callers, make_call, call, &caller), 0);
    WAIT_UNTIL(call->has_started);
    return caller;
}

static Executor *create_blocked_pool(ExecutorFuture **ret_future) {
    ExecutorConfig config = make_config(1, 1, 0);

    config.rejection_policy = EXECUTOR_POLICY_BLOCK;
    Executor *pool = create_pool_from_config(&config);
    assert_int_equal(executor_submit(pool, call_latch, &latches[0], ret_future), 0);
    return pool;
}

/* The delay moves the interrupt from before the call to after its thread has gone to sleep. */
static void check_interrupts(int (*function)(BlockingCall *call)) {
    ExecutorFuture *future;
    Executor *pool = create_blocked_pool(&future), *callers = create_pool(1, 1, 9);

    for (unsigned round = 0; round <= ROUND_COUNT; round++) {
        BlockingCall call = {.call = function, .pool = pool, .future = future};
        ExecutorFuture *caller = start_call(callers, &call);

        assert_int_equal(executor_future_wait(caller, round, NULL), -ETIMEDOUT);
        if (round < ROUND_COUNT)
            executor_future_cancel(caller, true);
        else
            executor_shutdown_now(callers, NULL, NULL);
        assert_int_equal(executor_future_wait(caller, TIMEOUT_USEC, NULL), 0);
        assert_int_equal(call.result, -EINTR);
        assert_true(call.is_still_interrupted);
        executor_future_free(caller);
    }

    executor_free(callers);
    finish_pool(pool);
    assert_int_equal(executor_future_wait(future, 0, NULL), 0);
    assert_false(latches[0].interrupted);
    assert_false(latches[1].started || latches[1].discarded);
    executor_future_free(future);
}

static void test_future_wait_is_interrupted(void **state) {
    check_interrupts(wait_for_future);
}

static void test_await_termination_is_interrupted(void **state) {
    check_interrupts(wait_for_termination);
}

static void test_blocked_submission_is_interrupted(void **state) {
    check_interrupts(wait_for_capacity);
}

static void test_other_waiters_keep_waiting(void **state) {
    ExecutorFuture *future;
    Executor *pool = create_blocked_pool(&future), *callers = create_pool(2, 2, 9);
    BlockingCall first = {.call = wait_for_future, .future = future}, second = first;
    ExecutorFuture *interrupted = start_call(callers, &first), *other = start_call(callers, &second);

    executor_future_cancel(interrupted, true);
    assert_int_equal(executor_future_wait(interrupted, TIMEOUT_USEC, NULL), 0);
    finish_pool(pool);
    executor_free(callers);
    assert_int_equal(first.result, -EINTR);
    assert_int_equal(second.result, 0);
    executor_future_free(interrupted);
    executor_future_free(other);
    executor_future_free(future);
}

static int free_pool_when_interrupted(BlockingCall *call) {
    executor_sleep(EXECUTOR_FOREVER);
    executor_free(call->pool);
    return executor_future_wait(call->future, EXECUTOR_FOREVER, NULL);
}

static void test_interrupted_task_frees_a_pool_and_gets_a_finished_result(void **state) {
    BlockingCall call = {.call = free_pool_when_interrupted};
    Executor *callers = create_pool(1, 1, 9);

    call.pool = create_blocked_pool(&call.future);
    ExecutorFuture *caller = start_call(callers, &call);
    executor_future_cancel(caller, true);
    assert_int_equal(executor_future_wait(caller, 2000, NULL), -ETIMEDOUT);
    finish_pool(callers);
    assert_int_equal(call.result, 0);
    executor_future_free(caller);
    executor_future_free(call.future);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_future_wait_is_interrupted),
        POOL_TEST(test_await_termination_is_interrupted),
        POOL_TEST(test_blocked_submission_is_interrupted),
        POOL_TEST(test_other_waiters_keep_waiting),
        POOL_TEST(test_interrupted_task_frees_a_pool_and_gets_a_finished_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
