#include "worker-starts.h"

#include <sys/param.h>

#include "basic/clock.h"
#include "core/pool-status.h"

#define BACKOFF_USEC_MIN (250 * USEC_PER_MSEC)
#define BACKOFF_USEC_MAX (30 * USEC_PER_SEC)

void worker_starts_init(WorkerStarts *starts, Pool *pool) {
    *starts = (WorkerStarts){.changed = PTHREAD_COND_INITIALIZER};
    pool->components.worker_starts = starts;
}

static WorkerStarts *lock_starts(Pool *pool) {
    pthread_mutex_lock(&pool->lock);
    return pool->components.worker_starts;
}

static void delay_next_start(WorkerStarts *starts) {
    uint64_t delay_usec = starts->failure_count > 1 ? BACKOFF_USEC_MIN : 0;
    for (unsigned i = 2; i < starts->failure_count && delay_usec < BACKOFF_USEC_MAX; i++)
        delay_usec *= 4;
    starts->next_start_time = deadline_after(MIN(delay_usec, BACKOFF_USEC_MAX));
}

static void clear_failures(WorkerStarts *starts) {
    starts->failure_count = 0;
    starts->next_start_time = 0;
}

static bool is_backing_off(const WorkerStarts *starts) {
    return now_usec(CLOCK_MONOTONIC) < starts->next_start_time;
}

void worker_starts_renew_locked(Pool *pool) {
    pool->components.worker_starts->generation++;
    clear_failures(pool->components.worker_starts);
}

bool worker_starts_acquire(Pool *pool, uint32_t generation, bool is_needed, StartPermit *ret) {
    WorkerStarts *starts = lock_starts(pool);
    bool is_allowed = is_needed ? !is_backing_off(starts) : starts->failure_count == 0 && !pool->end_cause;
    if (is_allowed) {
        delay_next_start(starts);
        starts->running_count++;
        *ret = (StartPermit){generation, starts->failure_count};
    }
    pthread_mutex_unlock(&pool->lock);
    return is_allowed;
}

void worker_starts_release(Pool *pool) {
    WorkerStarts *starts = lock_starts(pool);
    starts->running_count--;
    pthread_cond_broadcast(&starts->changed);
    pthread_mutex_unlock(&pool->lock);
}

void worker_starts_record_success(Pool *pool, const StartPermit *permit) {
    WorkerStarts *starts = lock_starts(pool);
    bool is_current = permit->generation == starts->generation;
    if (is_current) {
        clear_failures(starts);
        pthread_cond_broadcast(&starts->changed);
    }
    pthread_mutex_unlock(&pool->lock);
    if (is_current)
        pool_set_start_error(pool, NULL);
}

void worker_starts_record_failure(Pool *pool, const StartPermit *permit, const Error *error) {
    WorkerStarts *starts = lock_starts(pool);
    bool is_current = permit->generation == starts->generation;
    pthread_mutex_unlock(&pool->lock);
    if (!is_current)
        return;

    /* Before the backoff starts, since a thread that is denied a permit reports this error. */
    pool_set_start_error(pool, error->message);

    pthread_mutex_lock(&pool->lock);
    if (permit->generation == starts->generation && permit->failure_count == starts->failure_count) {
        starts->failure_count++;
        delay_next_start(starts);
    }
    pthread_mutex_unlock(&pool->lock);
}

void worker_starts_reset_backoff(Pool *pool) {
    WorkerStarts *starts = lock_starts(pool);
    clear_failures(starts);
    pthread_cond_broadcast(&starts->changed);
    pthread_mutex_unlock(&pool->lock);
}

bool worker_starts_has_running_workers(Pool *pool) {
    bool has_workers = lock_starts(pool)->running_count > 0;
    pthread_mutex_unlock(&pool->lock);
    return has_workers;
}

void worker_starts_wait(Pool *pool) {
    WorkerStarts *starts = lock_starts(pool);
    while (starts->running_count > 0 && is_backing_off(starts)) {
        struct timespec deadline = timespec_from_usec(starts->next_start_time);
        pthread_cond_clockwait(&starts->changed, &pool->lock, CLOCK_MONOTONIC, &deadline);
    }
    pthread_mutex_unlock(&pool->lock);
}
