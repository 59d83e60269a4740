#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "backend.h"
#include "executor.h"

static Executor *pool;

static void check_result(int r) {
    if (r < 0)
        errx(EXIT_FAILURE, "%s", strerror(-r));
}

bool backend_start(unsigned n_workers, unsigned capacity) {
    ExecutorConfig config;

    executor_config_init(&config);
    config.core_pool_size = config.maximum_pool_size = n_workers;
    if (capacity > 0) {
        config.queue_capacity = capacity;
        config.rejection_policy = EXECUTOR_POLICY_BLOCK;
    }
    check_result(executor_new(&config, &pool));
    return true;
}

void backend_stop(void) {
    executor_free(pool);
}

void backend_execute(BenchTask task) {
    check_result(executor_execute(pool, task, NULL));
}

static void *call_task(void *task) {
    ((BenchTask)task)(NULL);
    return NULL;
}

void backend_invoke(BenchTask task, unsigned n) {
    ExecutorFuture *futures[BENCH_MAX_FUTURES];

    for (unsigned i = 0; i < n; i++)
        check_result(executor_submit(pool, call_task, (void *)task, &futures[i]));
    for (unsigned i = 0; i < n; i++) {
        check_result(executor_future_wait(futures[i], EXECUTOR_FOREVER, NULL));
        executor_future_free(futures[i]);
    }
}
