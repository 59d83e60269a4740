/* An executor's counters and histograms since the daemon started. They follow the core's events. Loop thread
 * only. */
#pragma once

#include "core/pool.h"

#define HISTOGRAM_BOUNDS 14

extern const uint64_t histogram_bounds_usec[HISTOGRAM_BOUNDS];

typedef struct Histogram {
    uint64_t buckets[HISTOGRAM_BOUNDS + 1];
    uint64_t sum_usec;
} Histogram;

typedef struct Metrics {
    uint64_t finished[TASK_STATE_COUNT];
    Histogram queue_wait;
    Histogram run_time;
} Metrics;

void metrics_init(Metrics *metrics, Pool *pool);
void metrics_subscribe(Listener *listener, Registry *registry);
