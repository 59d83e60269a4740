/* A worker between jobs: it takes the next, sleeps or exits. */
#include "pool.h"

/* How long the pool must have been idle before it frees the memory of a past backlog. */
#define TRIM_USEC 200000

static void become_idle(Worker *worker) {
    TAILQ_INSERT_HEAD(&worker->pool->workers.idle, worker, idle_link);
    worker->pool->workers.n_idle++;
    atomic_store_explicit(&worker->wakeup, WAKEUP_NONE, memory_order_relaxed);
    worker->idle_since = NEVER; /* set before the first sleep, to avoid reading the clock */
}

static void leave_idle(Worker *worker) {
    Executor *pool = worker->pool;

    TAILQ_REMOVE(&pool->workers.idle, worker, idle_link);
    pool->workers.n_idle--;
    if (pool->poller.worker == worker)
        pool->poller.worker = NULL;
}

void pool_assign_job(Worker *worker, Job job) {
    Executor *pool = worker->pool;

    leave_idle(worker);
    pool->workers.n_busy++;
    pool->counters.n_assigned++;
    worker->job = job;
    pool_signal_wakeup(pool, &worker->wakeup, WAKEUP_READY);
}

static uint64_t get_expiry_time(const Worker *worker) {
    const Executor *pool = worker->pool;

    if (pool->workers.size <= pool->config.core_pool_size && !pool->config.allow_core_thread_timeout)
        return NEVER;
    return clock_add_usec(worker->idle_since, pool->config.keep_alive_usec);
}

static bool may_retire(Executor *pool) {
    /* A lock-free submitter assumes that this worker exists. */
    ring_set_open(&pool->ring.tail, false);
    return pool->paused || pool_queue_get_size(pool) == 0;
}

/* Whether to leave the queue to the busy workers. Also updates the poller. */
static bool should_back_off(Worker *worker, bool is_contended) {
    Executor *pool = worker->pool;
    bool is_poller = pool->poller.worker == worker;
    bool back_off = pool->workers.n_busy > 0 && pool_can_stream(pool) &&
                    (is_poller ? pool_has_sufficient_throughput(pool) : is_contended);

    if (back_off && (is_poller || !pool->poller.worker))
        pool_set_poller(pool, worker);
    else if (is_poller)
        pool->poller.worker = NULL;
    return back_off;
}

static uint64_t get_wake_time(Worker *worker, uint64_t now) {
    Executor *pool = worker->pool;
    uint64_t time = get_expiry_time(worker);

    if (pool->poller.worker == worker || time <= now)
        return now + POLL_INTERVAL_NSEC;

    if (pool->workers.n_busy == 0 && ring_has_surplus(&pool->ring)) {
        uint64_t trim_time = clock_add_usec(worker->idle_since, TRIM_USEC);

        if (trim_time <= now)
            ring_trim(&pool->ring);
        else if (trim_time < time)
            return trim_time;
    }
    return time;
}

/* Releases the lock. */
static void sleep_until(Worker *worker, uint64_t deadline) {
    Executor *pool = worker->pool;
    bool spin = !pool->config.queue && !pool->paused && !pool_can_stream(pool);

    atomic_store_explicit(&worker->wakeup, WAKEUP_NONE, memory_order_relaxed);
    pool_unlock(pool);
    if (spin)
        pool_spin_on_wakeup(worker);
    wakeup_wait(&worker->wakeup, deadline);
}

/* One iteration of an idle worker. Unless it must exit, this releases the lock, and returns once the worker
 * has a job or should check again. */
static WorkerExitReason run_idle_iteration(Worker *worker, bool is_contended) {
    Executor *pool = worker->pool;
    Job job;

    if (pool_has_surplus_workers(pool))
        return WORKER_EXIT_RETIRE;
    if (worker->stale && !pool->workers.renewing)
        return WORKER_EXIT_RENEW;

    if (!should_back_off(worker, is_contended)) {
        if (pool_may_start_jobs(pool) && pool_queue_pop(pool, &job)) {
            atomic_store_explicit(&worker->wakeup, WAKEUP_NONE, memory_order_relaxed);
            pool_assign_job(worker, job);
            pool_unlock(pool);
            return WORKER_EXIT_NONE;
        }

        /* The queue is empty, and the next job should not wait for the end of a poll interval. */
        if (!(atomic_load(&pool->poll_flags) & POLL_FLAG_SPINNING))
            pool->poller.worker = NULL;
    }

    uint64_t now = clock_now_nsec();
    if (worker->idle_since == NEVER)
        worker->idle_since = now;
    if (get_expiry_time(worker) <= now && may_retire(pool))
        return WORKER_EXIT_RETIRE;

    sleep_until(worker, get_wake_time(worker, now));
    return WORKER_EXIT_NONE;
}

/* Called and returns under the lock. The worker is then neither idle nor busy. */
WorkerExitReason pool_run_worker(Worker *worker) {
    Executor *pool = worker->pool;
    bool is_contended = false;

    if (!wakeup_is_ready(&worker->wakeup)) {
        leave_idle(worker);
        become_idle(worker);
    }

    for (;;) {
        if (wakeup_is_ready(&worker->wakeup))
            pool_unlock(pool);
        else {
            WorkerExitReason exit_reason = run_idle_iteration(worker, is_contended);

            if (exit_reason != WORKER_EXIT_NONE) {
                leave_idle(worker);
                return exit_reason;
            }
        }

        bool has_job = wakeup_is_ready(&worker->wakeup);
        is_contended = has_job && pool_stream_jobs(worker, worker->job);

        pool_lock(pool);
        if (has_job) {
            pool->counters.n_completed +=
                atomic_exchange_explicit(&worker->n_completed, 0, memory_order_relaxed);
            pool->workers.n_busy--;
            become_idle(worker);
        }
    }
}
