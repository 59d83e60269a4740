/* A queue of the user's, and reservations. */
#include "pool-support.h"

static _Atomic unsigned n_changes;

static void count_change(void *userdata) {
    n_changes++;
}

static Executor *create_ordered_pool(uint32_t core, uint32_t max, uint32_t capacity, ExecutorPolicy policy) {
    ExecutorConfig config = make_config(core, max, capacity);

    config.rejection_policy = policy;
    config.queue = &latch_queue;
    config.on_change = count_change;
    return create_pool_from_config(&config);
}

static void publish_latch(Executor *pool, unsigned i, unsigned flags) {
    assert_int_equal(executor_reserve(pool), 0);
    assert_int_equal(executor_publish(pool, &latches[i].task, flags), 0);
}

static void raise_priority(ExecutorTask *task, void *arg) {
    ((Latch *)task)->priority = 9;
}

static void test_order_removal_and_requeue(void **state) {
    Executor *pool = create_ordered_pool(1, 1, 9, EXECUTOR_POLICY_ABORT), *plain = create_pool(1, 1, 1);

    latches[2].priority = 5;
    submit_latches(pool, 0, 4);
    assert_int_equal(executor_requeue(pool, &latches[4].task, raise_priority, NULL), 1);
    assert_int_equal(executor_requeue(pool, &latches[0].task, raise_priority, NULL), 0);
    assert_int_equal(latches[0].priority, 9);
    assert_int_equal(executor_remove(pool, &latches[3].task), 1);
    assert_int_equal(executor_remove(pool, &latches[3].task), 0);
    assert_int_equal(executor_remove(pool, &latches[0].task), 0);
    assert_int_equal(get_stats(pool).task_count, 4);

    assert_int_equal(executor_execute(pool, run_latch, &latches[5]), -EOPNOTSUPP);
    assert_int_equal(executor_requeue(plain, &latches[5].task, raise_priority, NULL), -EOPNOTSUPP);
    finish_pool(plain);
    finish_pool(pool);
    assert_true(latches[4].order == 1 && latches[2].order == 2 && latches[1].order == 3 &&
                !latches[3].started);
}

static void test_queue_chooses_the_victim(void **state) {
    Executor *pool = create_ordered_pool(1, 1, 2, EXECUTOR_POLICY_DISCARD_OLDEST);
    ExecutorTask *displaced = NULL;

    latches[2].priority = latches[3].priority = -1;
    latches[4].priority = 7;
    submit_latches(pool, 0, 2);
    assert_int_equal(executor_offer(pool, &latches[3].task, &displaced), EXECUTOR_DISPLACED);
    assert_ptr_equal(displaced, &latches[2].task);
    assert_int_equal(executor_offer(pool, &latches[4].task, &displaced), EXECUTOR_DISCARDED);
    assert_int_equal(get_stats(pool).rejected_count, 2);
    finish_pool(pool);
    assert_true(latches[3].finished && !latches[2].started && !latches[2].discarded && !latches[4].discarded);
}

static void test_on_change_reports_only_changed_stats(void **state) {
    Executor *pool = create_ordered_pool(1, 1, 0, EXECUTOR_POLICY_BLOCK);

    submit_latches(pool, 0, 0);
    WAIT_UNTIL(latches[0].started);
    unsigned before = n_changes;
    assert_int_equal(executor_offer(pool, &latches[1].task, NULL), EXECUTOR_WOULD_BLOCK);
    assert_int_equal(executor_ensure_workers(pool), 0);
    assert_int_equal(get_stats(pool).rejected_count, 0);
    assert_int_equal(n_changes, before);

    latch_open(&latches[0]);
    WAIT_UNTIL(n_changes > before);
    assert_int_equal(executor_offer(pool, &latches[1].task, NULL), EXECUTOR_ACCEPTED);
    finish_pool(pool);
}

static void test_stats_are_consistent(void **state) {
    Executor *pool = create_ordered_pool(2, 2, LATCH_COUNT, EXECUTOR_POLICY_ABORT);
    ExecutorStats stats;

    submit_latches(pool, 0, LATCH_COUNT - 1);
    for (unsigned i = 0; i < LATCH_COUNT; i++) {
        latch_open(&latches[i]);
        stats = get_stats(pool);
        assert_int_equal(stats.task_count, LATCH_COUNT);
        assert_int_equal(stats.completed_task_count + stats.active_count + stats.queue_size, LATCH_COUNT);
    }
    finish_pool(pool);
}

static Executor *create_either_pool(bool ordered, uint32_t core, uint32_t max, uint32_t capacity) {
    reset_latches(NULL);
    return ordered ? create_ordered_pool(core, max, capacity, EXECUTOR_POLICY_ABORT)
                   : create_pool(core, max, capacity);
}

static void test_publishing_passes_capacity_and_shutdown(void **state) {
    for (unsigned ordered = 0; ordered < 2; ordered++) {
        Executor *pool = create_either_pool(ordered, 1, 2, 1);

        assert_int_equal(executor_publish(pool, &latches[0].task, 0), -EINVAL);
        assert_int_equal(executor_reserve(pool), 0);
        for (unsigned i = 0; i < 4; i++)
            publish_latch(pool, i, 0);
        assert_true(get_stats(pool).pool_size == 2 && get_stats(pool).queue_size == 2);

        executor_shutdown(pool);
        open_all_latches();
        WAIT_UNTIL(get_stats(pool).pool_size == 0);
        assert_int_equal(executor_await_termination(pool, 1000), -ETIMEDOUT);
        publish_latch(pool, 4, 0);
        assert_int_equal(executor_publish(pool, &latches[5].task, 0), 0);
        finish_pool(pool);
        assert_true(latches[3].finished && latches[4].finished && latches[5].finished);
    }
}

static void test_stop_waits_for_reservations(void **state) {
    Executor *pool = create_ordered_pool(1, 1, 1, EXECUTOR_POLICY_ABORT);

    assert_int_equal(executor_reserve(pool), 0);
    assert_int_equal(executor_reserve(pool), 0);
    executor_shutdown_now(pool, NULL, NULL);
    assert_int_equal(executor_reserve(pool), -ESHUTDOWN);
    assert_int_equal(executor_publish(pool, &latches[0].task, EXECUTOR_PUBLISH_AT_ONCE), -ESHUTDOWN);
    assert_int_equal(get_stats(pool).state, EXECUTOR_STOP);
    executor_unreserve(pool);
    assert_int_equal(get_stats(pool).state, EXECUTOR_TERMINATED);
    finish_pool(pool);
}

static void test_at_once_passes_maximum_and_pause(void **state) {
    for (unsigned ordered = 0; ordered < 2; ordered++) {
        Executor *pool = create_either_pool(ordered, 1, 1, 9);

        executor_pause(pool);
        submit_latches(pool, 3, 3);
        for (unsigned i = 0; i < 3; i++)
            publish_latch(pool, i, EXECUTOR_PUBLISH_AT_ONCE);
        WAIT_UNTIL(latches[0].started && latches[1].started && latches[2].started);

        executor_resume(pool);
        latch_open(&latches[0]);
        latch_open(&latches[1]);
        WAIT_UNTIL(get_stats(pool).pool_size == 1);
        assert_int_equal(get_stats(pool).queue_size, 1);
        finish_pool(pool);
        assert_int_equal(latches[3].finished, 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_order_removal_and_requeue),
        POOL_TEST(test_queue_chooses_the_victim),
        POOL_TEST(test_on_change_reports_only_changed_stats),
        POOL_TEST(test_stats_are_consistent),
        POOL_TEST(test_publishing_passes_capacity_and_shutdown),
        POOL_TEST(test_stop_waits_for_reservations),
        POOL_TEST(test_at_once_passes_maximum_and_pause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
