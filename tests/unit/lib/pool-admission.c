/* Settings, growth and rejection: what the traces leave out, and where the pool differs from Java's. */
#include <pthread.h>

#include "pool-support.h"

static void test_defaults(void **state) {
    ExecutorConfig config;

    executor_config_init(&config);
    assert_true(config.core_pool_size >= 1);
    assert_int_equal(config.maximum_pool_size, config.core_pool_size);
    assert_int_equal(config.queue_capacity, EXECUTOR_QUEUE_UNBOUNDED);
    assert_int_equal(config.keep_alive_usec, 60000000);

    Executor *pool = create_pool_from_config(&config);
    assert_int_equal(get_stats(pool).pool_size, 0);
    assert_int_equal(executor_execute(pool, NULL, NULL), -EINVAL);
    assert_int_equal(executor_execute_task(pool, &(ExecutorTask){0}), -EINVAL);
    finish_pool(pool);
    assert_null(executor_free(NULL));
}

static void test_invalid_settings_change_nothing(void **state) {
    ExecutorConfig valid_config = make_config(1, 2, 3), bad[9], now;
    Executor *pool = create_pool_from_config(&valid_config), *none = NULL;

    for (unsigned i = 0; i < 9; i++)
        bad[i] = make_config(0, 5, 7);
    bad[0].maximum_pool_size = 0;
    bad[1].core_pool_size = 6;
    bad[2].keep_alive_usec = 0;
    bad[2].allow_core_thread_timeout = true;
    bad[3].growth = 3;
    bad[4].rejection_policy = EXECUTOR_POLICY_CUSTOM;
    bad[5].rejection_policy = -1;
    bad[6].stack_size = 1;
    bad[7].nice = -1;
    bad[8].queue = &(ExecutorQueue){0};

    for (unsigned i = 0; i < 9; i++)
        assert_int_equal(executor_new(&bad[i], &none), -EINVAL);
    assert_null(none);
    for (unsigned i = 0; i < 6; i++)
        assert_int_equal(executor_configure(pool, &bad[i]), -EINVAL);
    executor_get_config(pool, &now);
    assert_int_equal(now.maximum_pool_size, 2);
    assert_int_equal(now.queue_capacity, 3);
    finish_pool(pool);
}

static void test_auto_growth_reaches_the_maximum(void **state) {
    ExecutorConfig config = make_config(1, 3, EXECUTOR_QUEUE_UNBOUNDED);

    config.growth = EXECUTOR_GROWTH_AUTO;
    Executor *pool = create_pool_from_config(&config);
    assert_int_equal(get_stats(pool).pool_size, 1);
    submit_latches(pool, 0, 3);
    assert_int_equal(get_stats(pool).pool_size, 3);
    WAIT_UNTIL(latches[0].started && latches[1].started && latches[2].started);
    assert_int_equal(get_stats(pool).queue_size, 1);
    finish_pool(pool);
}

static void test_auto_growth_fills_a_bounded_queue_first(void **state) {
    ExecutorConfig config = make_config(1, 3, 2);

    config.growth = EXECUTOR_GROWTH_AUTO;
    Executor *pool = create_pool_from_config(&config);
    submit_latches(pool, 0, 2);
    assert_int_equal(get_stats(pool).pool_size, 1);
    finish_pool(pool);
}

static void test_threads_first_starts_workers_for_a_backlog(void **state) {
    ExecutorConfig config = make_config(1, 1, 10);
    Executor *pool = create_pool_from_config(&config);

    submit_latches(pool, 0, 4);
    config.maximum_pool_size = 2;
    assert_int_equal(executor_configure(pool, &config), 0);
    assert_int_equal(get_stats(pool).pool_size, 1);

    config.growth = EXECUTOR_GROWTH_THREADS_FIRST;
    assert_int_equal(executor_configure(pool, &config), 0);
    WAIT_UNTIL(latches[1].started);
    config.maximum_pool_size = 100;
    assert_int_equal(executor_configure(pool, &config), 0);
    WAIT_UNTIL(latches[2].started && latches[3].started && latches[4].started);
    assert_int_equal(get_stats(pool).pool_size, 5);
    finish_pool(pool);
}

static void test_smaller_capacity_drops_nothing(void **state) {
    ExecutorConfig config = make_config(1, 1, 4);
    Executor *pool = create_pool_from_config(&config);

    submit_latches(pool, 0, 4);
    config.queue_capacity = 1;
    assert_int_equal(executor_configure(pool, &config), 0);
    assert_int_equal(get_stats(pool).queue_size, 4);
    assert_int_equal(executor_execute_task(pool, &latches[5].task), -EAGAIN);

    config.queue_capacity = 5;
    assert_int_equal(executor_configure(pool, &config), 0);
    submit_latches(pool, 5, 5);
    finish_pool(pool);
    for (unsigned i = 0; i <= 5; i++)
        assert_int_equal(latches[i].order, i);
}

static void test_idle_workers_take_a_burst(void **state) {
    for (uint32_t capacity = 0; capacity <= 1; capacity++) {
        Executor *pool = create_pool(8, 8, capacity);

        reset_latches(NULL);
        assert_int_equal(executor_prestart_core_threads(pool), 8);
        submit_latches(pool, 0, 7 + capacity);
        assert_int_equal(executor_execute_task(pool, &latches[9].task), -EAGAIN);
        finish_pool(pool);
    }
}

static void test_most_recently_idle_worker_goes_first(void **state) {
    static const uint32_t capacities[] = {0, EXECUTOR_QUEUE_UNBOUNDED};

    for (unsigned c = 0; c < 2; c++) {
        Executor *pool = create_pool(4, 4, capacities[c]);

        reset_latches(NULL);
        submit_latches(pool, 0, 3);
        for (unsigned i = 0; i < 4; i++) {
            latch_open(&latches[(i + 2) % 4]);
            WAIT_UNTIL(get_stats(pool).active_count == 3 - i);
        }
        for (unsigned i = 4; i < 20; i++) {
            latch_open(&latches[i]);
            submit_latches(pool, i, i);
            WAIT_UNTIL(latches[i].finished && get_stats(pool).active_count == 0);
            assert_int_equal(latches[i].slot, latches[1].slot);
        }
        finish_pool(pool);
    }
}

static void test_discard_oldest_with_nothing_queued(void **state) {
    ExecutorConfig config = make_config(1, 1, 0);

    config.rejection_policy = EXECUTOR_POLICY_DISCARD_OLDEST;
    Executor *pool = create_pool_from_config(&config);
    submit_latches(pool, 0, 0);
    assert_int_equal(executor_execute(pool, run_latch, &latches[1]), EXECUTOR_DISCARDED);
    assert_int_equal(latches[1].discarded, 1);
    assert_int_equal(get_stats(pool).rejected_count, 1);
    finish_pool(pool);
    assert_int_equal(latches[1].started, 0);
}

static void test_offer_displaces_only_tasks(void **state) {
    ExecutorConfig config = make_config(1, 1, 1);
    ExecutorTask *displaced = NULL;

    config.rejection_policy = EXECUTOR_POLICY_DISCARD_OLDEST;
    Executor *pool = create_pool_from_config(&config);
    submit_latches(pool, 0, 1);
    assert_int_equal(executor_offer(pool, &latches[2].task, &displaced), EXECUTOR_DISPLACED);
    assert_ptr_equal(displaced, &latches[1].task);
    assert_int_equal(executor_execute(pool, run_latch, &latches[3]), EXECUTOR_DISPLACED);
    assert_int_equal(executor_offer(pool, &latches[4].task, &displaced), EXECUTOR_DISCARDED);
    finish_pool(pool);
    assert_true(!latches[1].discarded && latches[2].discarded && latches[3].finished &&
                !latches[4].discarded);
}

static int reject_by_priority(Executor *pool, const ExecutorWork *work, void *userdata) {
    assert_int_equal(get_stats(pool).queue_size, 0);
    return get_latch(work)->priority;
}

static void test_custom_policy(void **state) {
    ExecutorConfig config = make_config(1, 1, 0);
    ExecutorFuture *future = NULL;

    config.rejection_policy = EXECUTOR_POLICY_CUSTOM;
    config.on_reject = reject_by_priority;
    Executor *pool = create_pool_from_config(&config);
    submit_latches(pool, 0, 0);
    latches[1].priority = -EBUSY;
    latches[2].priority = 42;
    assert_int_equal(executor_submit(pool, call_latch, &latches[1], &future), -EBUSY);
    assert_null(future);
    assert_int_equal(executor_submit(pool, call_latch, &latches[2], &future), 42);
    assert_int_equal(executor_future_wait(future, 0, NULL), -ECANCELED);
    assert_int_equal(executor_offer(pool, &latches[3].task, NULL), -EAGAIN);
    executor_future_free(future);
    finish_pool(pool);
}

static void test_shutdown_refuses_under_every_policy(void **state) {
    for (ExecutorPolicy policy = 0; policy <= EXECUTOR_POLICY_CUSTOM; policy++) {
        ExecutorConfig config = make_config(1, 1, 1);

        config.rejection_policy = policy;
        config.on_reject = reject_by_priority;
        reset_latches(NULL);
        Executor *pool = create_pool_from_config(&config);
        submit_latches(pool, 0, 1);
        executor_shutdown(pool);
        assert_int_equal(executor_execute(pool, run_latch, &latches[2]), -ESHUTDOWN);
        finish_pool(pool);
        assert_true(latches[1].finished && !latches[2].started && !latches[2].discarded);
    }
}

typedef struct Submitter {
    Executor *pool;
    Latch *latch;
    _Atomic bool done;
    int result;
    pthread_t thread;
} Submitter;

static void *run_submitter(void *arg) {
    Submitter *submitter = arg;

    submitter->result = executor_execute_task(submitter->pool, &submitter->latch->task);
    submitter->done = true;
    return NULL;
}

static void start_submitter(Submitter *submitter, Executor *pool, Latch *latch) {
    *submitter = (Submitter){.pool = pool, .latch = latch};
    assert_int_equal(pthread_create(&submitter->thread, NULL, run_submitter, submitter), 0);
}

static int join_submitter(Submitter *submitter) {
    WAIT_UNTIL(submitter->done);
    pthread_join(submitter->thread, NULL);
    return submitter->result;
}

static void test_block_waits_for_capacity_or_a_change(void **state) {
    for (uint32_t capacity = 0; capacity <= 2; capacity++) {
        ExecutorConfig config = make_config(1, 1, capacity);
        Submitter submitter;

        config.rejection_policy = EXECUTOR_POLICY_BLOCK;
        reset_latches(NULL);
        Executor *pool = create_pool_from_config(&config);
        submit_latches(pool, 0, capacity);
        assert_int_equal(executor_offer(pool, &latches[9].task, NULL), EXECUTOR_WOULD_BLOCK);

        start_submitter(&submitter, pool, &latches[10]);
        assert_int_equal(executor_await_termination(pool, 2000), -ETIMEDOUT);
        assert_false(submitter.done);
        latch_open(&latches[0]);
        assert_int_equal(join_submitter(&submitter), EXECUTOR_ACCEPTED);
        assert_int_equal(get_stats(pool).rejected_count, 0);

        start_submitter(&submitter, pool, &latches[11]);
        config.queue_capacity++;
        assert_int_equal(executor_configure(pool, &config), 0);
        assert_int_equal(join_submitter(&submitter), EXECUTOR_ACCEPTED);

        start_submitter(&submitter, pool, &latches[12]);
        assert_int_equal(executor_await_termination(pool, 2000), -ETIMEDOUT);
        executor_shutdown(pool);
        assert_int_equal(join_submitter(&submitter), -ESHUTDOWN);
        finish_pool(pool);
        assert_true(latches[10].finished && latches[11].finished && !latches[12].started);
    }
}

static void submit_three(void *pool) {
    for (unsigned i = 0; i < 3; i++)
        executor_execute_task(pool, &latches[i].task);
}

static void test_block_never_holds_own_worker(void **state) {
    ExecutorConfig config = make_config(1, 1, 1);

    config.rejection_policy = EXECUTOR_POLICY_BLOCK;
    Executor *pool = create_pool_from_config(&config);
    open_all_latches();
    assert_int_equal(executor_execute(pool, submit_three, pool), 0);
    WAIT_UNTIL(latches[2].finished);
    finish_pool(pool);
}

static void test_batch_stops_at_the_first_refusal(void **state) {
    Executor *pool = create_pool(1, 2, 3);
    void *args[8];

    for (unsigned i = 0; i < 8; i++)
        args[i] = &latches[i];
    assert_int_equal(executor_execute_many(pool, run_latch, args, 0), 0);
    assert_int_equal(executor_execute_many(pool, run_latch, args, 8), 5);
    assert_int_equal(executor_execute_many(pool, run_latch, args + 5, 3), -EAGAIN);
    assert_int_equal(get_stats(pool).task_count, 5);
    finish_pool(pool);
    for (unsigned i = 0; i < 8; i++)
        assert_int_equal(latches[i].finished, i < 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_defaults),
        POOL_TEST(test_invalid_settings_change_nothing),
        POOL_TEST(test_auto_growth_reaches_the_maximum),
        POOL_TEST(test_auto_growth_fills_a_bounded_queue_first),
        POOL_TEST(test_threads_first_starts_workers_for_a_backlog),
        POOL_TEST(test_smaller_capacity_drops_nothing),
        POOL_TEST(test_idle_workers_take_a_burst),
        POOL_TEST(test_most_recently_idle_worker_goes_first),
        POOL_TEST(test_discard_oldest_with_nothing_queued),
        POOL_TEST(test_offer_displaces_only_tasks),
        POOL_TEST(test_custom_policy),
        POOL_TEST(test_shutdown_refuses_under_every_policy),
        POOL_TEST(test_block_waits_for_capacity_or_a_change),
        POOL_TEST(test_block_never_holds_own_worker),
        POOL_TEST(test_batch_stops_at_the_first_refusal),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
