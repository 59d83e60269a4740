/* Starting, reusing and releasing the runners of pool threads. Thread-safe. */
#pragma once

#include "core/pool.h"

/* The runner that one pool thread uses for commands. */
typedef struct RunnerLease {
    Runner *runner;
    bool holds_only_result; /* its record may be the only copy of a result, until the next commit */
    bool is_idle;
    LIST_ENTRY(RunnerLease) link;
} RunnerLease;

/* Between these two calls, a thread that cannot start a runner may take lease->runner. Otherwise idle runners
 * could hold the last descriptors or pids indefinitely. */
void runner_lease_mark_idle(RunnerLease *lease);
void runner_lease_mark_busy(RunnerLease *lease);

/* Leaves a live runner in *runner, replacing a dead one. On failure it sets the start error of `pool`. */
int runner_lease_acquire(Pool *pool, Runner **runner);

/* Frees `runner`, and deletes its record once all earlier store changes are committed. Returns NULL. */
Runner *runner_lease_release(const Context *context, Runner *runner);
