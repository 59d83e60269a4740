#include "metrics.h"

#include "core/task.h"

/* From 100 us to 6 h. */
const uint64_t histogram_bounds_usec[HISTOGRAM_BOUNDS] = {
    100,     1000,     5000,     25000,     100000,    500000,     1000000,
    5000000, 15000000, 60000000, 300000000, 900000000, 3600000000, 21600000000,
};

void metrics_init(Metrics *metrics, Pool *pool) {
    *metrics = (Metrics){};
    pool->components.metrics = metrics;
}

static void histogram_add(Histogram *histogram, uint64_t usec) {
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && usec > histogram_bounds_usec[bucket])
        bucket++;
    histogram->buckets[bucket]++;
    histogram->sum_usec += usec;
}

static void on_attempt_finished(Listener *listener, const Task *task, const RunnerResult *result,
                                uint64_t queue_wait_usec) {
    Metrics *metrics = task->pool->components.metrics;
    histogram_add(&metrics->queue_wait, queue_wait_usec);
    histogram_add(&metrics->run_time, result->run_usec);
}

static void on_task_finished(Listener *listener, const Task *task, const TaskOutcome *outcome) {
    task->pool->components.metrics->finished[outcome->state]++;
}

void metrics_subscribe(Listener *listener, Registry *registry) {
    *listener = (Listener){
        .on_attempt_finished = on_attempt_finished,
        .on_task_finished = on_task_finished,
        .on_call_finished = on_task_finished,
    };
    registry_subscribe(registry, listener);
}
