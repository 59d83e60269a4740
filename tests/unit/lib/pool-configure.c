/* executor_configure() and the members of ExecutorConfig besides the sizes and policies. */
#include "pool-support.h"

static int reject_with_enospc(Executor *pool, const ExecutorWork *work, void *userdata) {
    return -ENOSPC;
}

static int reject_with_ebusy(Executor *pool, const ExecutorWork *work, void *userdata) {
    return -EBUSY;
}

static void test_on_reject_is_replaced(void **state) {
    ExecutorConfig config = make_config(1, 1, 0);
    Executor *pool = create_pool_from_config(&config);

    submit_latches(pool, 0, 0);
    config.rejection_policy = EXECUTOR_POLICY_CUSTOM;
    config.on_reject = reject_with_enospc;
    assert_int_equal(executor_configure(pool, &config), 0);
    assert_int_equal(executor_execute_task(pool, &latches[1].task), -ENOSPC);

    config.on_reject = reject_with_ebusy;
    assert_int_equal(executor_configure(pool, &config), 0);
    assert_int_equal(executor_execute_task(pool, &latches[1].task), -EBUSY);

    config.on_reject = reject_with_enospc;
    config.userdata = &config;
    assert_int_equal(executor_configure(pool, &config), -EINVAL);

    config.on_reject = NULL;
    assert_int_equal(executor_configure(pool, &config), 0);
    assert_int_equal(executor_execute_task(pool, &latches[1].task), -EBUSY);
    finish_pool(pool);
}

static void *create_no_data(void *userdata) {
    return NULL;
}

static void ignore_exit(void *worker_data, void *userdata) {
}

static void ignore_work(const ExecutorWork *work, void *userdata) {
}

static void ignore_event(void *userdata) {
}

static void test_changed_fixed_member_is_refused(void **state) {
    Executor *pool = create_pool(1, 1, 0);
    ExecutorConfig config, changes[12];

    executor_get_config(pool, &config);
    config.maximum_pool_size = 3;
    for (size_t i = 0; i < 12; i++)
        changes[i] = config;
    changes[0].thread_name = "other";
    changes[1].stack_size = 1 << 20;
    changes[2].nice = 1;
    changes[3].queue = &latch_queue;
    changes[4].userdata = &config;
    changes[5].on_worker_start = create_no_data;
    changes[6].on_worker_exit = ignore_exit;
    changes[7].before_execute = ignore_work;
    changes[8].after_execute = ignore_work;
    changes[9].on_discard = NULL;
    changes[10].on_terminated = ignore_event;
    changes[11].on_change = ignore_event;
    for (size_t i = 0; i < 12; i++)
        assert_int_equal(executor_configure(pool, &changes[i]), -EINVAL);

    executor_get_config(pool, &config);
    assert_int_equal(config.maximum_pool_size, 1);
    assert_int_equal(executor_configure(pool, &config), 0);
    finish_pool(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_on_reject_is_replaced),
        POOL_TEST(test_changed_fixed_member_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
