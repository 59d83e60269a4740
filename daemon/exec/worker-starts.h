/* Decides when a pool may start a warm worker. Thread-safe: the functions take Pool.lock.
 *
 * The first failure may be transient, so it adds no delay. From the second on, the pool starts one worker at
 * a time, with exponential backoff. Concurrent starts that fail count as one failure. */
#pragma once

#include "core/pool.h"

/* Under Pool.lock. Only the loop thread writes `generation`. */
typedef struct WorkerStarts {
    uint32_t generation; /* workers of an earlier one are outdated */
    unsigned running_count, failure_count;
    uint64_t next_start_time;
    pthread_cond_t changed;
} WorkerStarts;

/* The values of WorkerStarts at the time a start was allowed. */
typedef struct StartPermit {
    uint32_t generation;
    unsigned failure_count;
} StartPermit;

void worker_starts_init(WorkerStarts *starts, Pool *pool);

/* Requires Pool.lock. Outdates the running workers, and resets the backoff. */
void worker_starts_renew_locked(Pool *pool);

/* Counts a worker as running until worker_starts_release(). Returns false during the backoff. Without
 * `is_needed` it returns false after any failure, since no request would report the result. */
bool worker_starts_acquire(Pool *pool, uint32_t generation, bool is_needed, StartPermit *ret);
void worker_starts_release(Pool *pool);

/* Success: the worker has answered, or waits for its first request. Failure: it exited without reading that.
 */
void worker_starts_record_success(Pool *pool, const StartPermit *permit);
void worker_starts_record_failure(Pool *pool, const StartPermit *permit, const Error *error);

/* Allows the next start immediately. */
void worker_starts_reset_backoff(Pool *pool);

bool worker_starts_has_running_workers(Pool *pool);

/* Returns once another start is allowed, or no worker is running. */
void worker_starts_wait(Pool *pool);
