/* The operations that verify that an executor's warm workers can start. Call them on the loop thread; an
 * executor's checks run sequentially, each on its own thread.
 *
 * If a worker cannot start, `completion` gets WorkerFailed with its last output. With nothing to check,
 * `completion` is invoked within the call. */
#pragma once

#include "pool-row.h"

typedef struct WorkerCheckQueue {
    LIST_HEAD(, WorkerCheck) checks; /* the first has a thread */
    LoopEvent *deferred_drain;       /* see worker_check_defer_drain() */
} WorkerCheckQueue;

void worker_check_queue_init(WorkerCheckQueue *queue, Pool *pool);

/* Starts the core threads, and completes once the worker of every thread has started. `ret_started` is the
 * number of new threads, and is set before the completion. */
int worker_check_prestart(Pool *pool, uint64_t *ret_started, Completion completion, Error *error);

/* Starts a trial worker, and renews the workers only if that one starts. */
int worker_check_renew(Pool *pool, Completion completion, Error *error);

/* pool_row_change_commit() for new run-time settings. If they would replace running workers, a trial worker
 * must start with them first; otherwise `change->on_stored` gets the error, and nothing is stored. On failure
 * the change remains the caller's. */
int worker_check_commit_settings(PoolRowChange *change, Error *error);

/* Call it when the executor has terminated. If checks are in progress, cancels them and returns true; `event`
 * is then posted once their workers have exited. */
bool worker_check_defer_drain(Pool *pool, LoopEvent *event);
