#include <pthread.h>

#include "pool-support.h"

static ExecutorFuture *submit_latch(Executor *pool, unsigned i, int outcome) {
    ExecutorFuture *future = NULL;

    assert_int_equal(executor_submit(pool, call_latch, &latches[i], &future), outcome);
    return future;
}

static void test_result_and_time_out(void **state) {
    Executor *pool = create_pool(1, 1, 9);
    ExecutorFuture *future = submit_latch(pool, 0, 0);
    void *result = NULL;

    assert_int_equal(executor_submit(pool, NULL, NULL, &future), -EINVAL);
    assert_int_equal(executor_future_wait(future, 0, &result), -ETIMEDOUT);
    assert_int_equal(executor_future_wait(future, 1000, &result), -ETIMEDOUT);
    assert_null(result);
    latch_open(&latches[0]);
    assert_int_equal(executor_future_wait(future, EXECUTOR_FOREVER - 1, &result), 0);
    assert_ptr_equal(result, &latches[0]);

    finish_pool(pool);
    assert_int_equal(executor_future_cancel(future, true), 0);
    assert_int_equal(executor_future_wait(future, 0, NULL), 0);
    assert_null(executor_future_free(future));
    assert_null(executor_future_free(NULL));
}

static void test_freed_future_still_runs(void **state) {
    Executor *pool = create_pool(1, 1, 9);

    executor_future_free(submit_latch(pool, 0, 0));
    executor_future_free(submit_latch(pool, 1, 0));
    finish_pool(pool);
    assert_true(latches[0].finished && latches[1].finished);
}

static void *wait_for_cancellation(void *future) {
    return executor_future_wait(future, TIMEOUT_USEC, NULL) == -ECANCELED ? future : NULL;
}

static void test_cancel_wakes_all_waiters(void **state) {
    Executor *pool = create_pool(1, 1, 9);
    pthread_t waiters[3];

    submit_latches(pool, 0, 0);
    ExecutorFuture *future = submit_latch(pool, 1, 0);
    for (unsigned i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&waiters[i], NULL, wait_for_cancellation, future), 0);
    assert_int_equal(executor_future_wait(future, 2000, NULL), -ETIMEDOUT);
    assert_int_equal(executor_future_cancel(future, false), 1);
    assert_int_equal(executor_future_cancel(future, false), 0);
    for (unsigned i = 0; i < 3; i++) {
        void *result;

        pthread_join(waiters[i], &result);
        assert_ptr_equal(result, future);
    }

    executor_future_free(future);
    executor_shutdown_now(pool, NULL, NULL);
    finish_pool(pool);
    assert_true(!latches[1].started && !latches[1].discarded);
}

static void test_interrupt_ends_with_its_task(void **state) {
    Executor *pool = create_pool(1, 1, 9);
    ExecutorFuture *first = submit_latch(pool, 0, 0), *second = submit_latch(pool, 1, 0);

    WAIT_UNTIL(latches[0].started);
    assert_int_equal(executor_future_cancel(first, false), 0);
    assert_int_equal(executor_future_wait(first, 1000, NULL), -ETIMEDOUT);
    assert_int_equal(executor_future_cancel(first, true), 0);
    assert_int_equal(executor_future_wait(first, TIMEOUT_USEC, NULL), 0);
    assert_true(latches[0].interrupted);

    WAIT_UNTIL(latches[1].started);
    assert_int_equal(executor_future_cancel(first, true), 0);
    assert_int_equal(executor_future_wait(second, 1000, NULL), -ETIMEDOUT);
    finish_pool(pool);
    assert_false(latches[1].interrupted);
    executor_future_free(first);
    executor_future_free(second);
}

static void assert_cancelled(ExecutorFuture *future, unsigned i) {
    assert_int_equal(executor_future_wait(future, EXECUTOR_FOREVER, NULL), -ECANCELED);
    assert_int_equal(executor_future_cancel(future, false), 0);
    assert_int_equal(latches[i].discarded, 1);
    executor_future_free(future);
}

static void test_dropped_work_cancels_its_future(void **state) {
    ExecutorConfig config = make_config(1, 1, 1);

    config.rejection_policy = EXECUTOR_POLICY_DISCARD;
    Executor *pool = create_pool_from_config(&config);
    submit_latches(pool, 0, 0);
    ExecutorFuture *oldest = submit_latch(pool, 1, EXECUTOR_ACCEPTED);
    assert_cancelled(submit_latch(pool, 2, EXECUTOR_DISCARDED), 2);

    config.rejection_policy = EXECUTOR_POLICY_DISCARD_OLDEST;
    assert_int_equal(executor_configure(pool, &config), 0);
    ExecutorFuture *newest = submit_latch(pool, 3, EXECUTOR_DISPLACED);
    assert_cancelled(oldest, 1);

    executor_shutdown_now(pool, NULL, NULL);
    assert_cancelled(newest, 3);
    assert_null(submit_latch(pool, 4, -ESHUTDOWN));
    finish_pool(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_result_and_time_out),
        POOL_TEST(test_freed_future_still_runs),
        POOL_TEST(test_cancel_wakes_all_waiters),
        POOL_TEST(test_interrupt_ends_with_its_task),
        POOL_TEST(test_dropped_work_cancels_its_future),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
