/* Passes libexecutor each struct of an earlier header. */
#include <executor.h>

#include "guard-page.h"

typedef struct Context {
    ExecutorTask *queued, *executed;
} Context;

static void push_task(ExecutorTask *task, void *context) {
    ((Context *)context)->queued = task;
}

static ExecutorTask *pop_task(void *context) {
    return ((Context *)context)->queued;
}

static bool remove_task(ExecutorTask *task, void *context) {
    return false;
}

static ExecutorTask *choose_victim(ExecutorTask *task, void *context) {
    return NULL;
}

static void run_nothing(ExecutorTask *task) {
}

static void on_executed(const ExecutorWork *work, void *context) {
    ((Context *)context)->executed = work->task;
}

static void test_structs_keep_their_sizes(void **state) {
    ExecutorConfig *config = GUARDED(ExecutorConfig, 0);
    ExecutorStats *stats = GUARDED(ExecutorStats, 0);
    ExecutorTask *task = GUARDED(ExecutorTask, .run = run_nothing);
    Context context = {0};
    Executor *pool;

    executor_config_init(config);
    assert_int_equal(config->keep_alive_usec, 60000000);
    config->queue = GUARDED(ExecutorQueue, push_task, pop_task, remove_task, choose_victim);
    config->userdata = &context;
    config->after_execute = on_executed;
    assert_int_equal(executor_new(config, &pool), 0);

    executor_get_config(pool, config);
    config->queue_capacity = 7;
    config->thread_name = "ignored";
    assert_int_equal(executor_configure(pool, config), 0);
    executor_get_config(pool, config);
    assert_int_equal(config->queue_capacity, 7);
    assert_string_equal(config->thread_name, "executor");

    executor_pause(pool);
    assert_int_equal(executor_execute_task(pool, task), EXECUTOR_ACCEPTED);
    assert_ptr_equal(context.queued, task);
    executor_shutdown(pool);
    assert_int_equal(executor_await_termination(pool, EXECUTOR_FOREVER), 0);
    executor_get_stats(pool, stats);
    assert_int_equal(stats->state, EXECUTOR_TERMINATED);
    assert_int_equal(stats->completed_task_count, 1);
    assert_ptr_equal(context.executed, task);
    executor_free(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_structs_keep_their_sizes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
