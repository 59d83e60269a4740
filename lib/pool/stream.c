/* Running jobs without the lock, and ensuring that a worker notices each queued job.
 *
 * Waking a thread costs as much as a thousand empty jobs, so a submitter does it only if no worker is polling
 * the queue. Two kinds of worker poll. The *spinner* has just run out of jobs and busy-waits briefly. The
 * *poller* is an idle worker that has been woken, or sleeps for POLL_INTERVAL_NSEC. A worker that stops
 * polling then checks the queue and, if it is not empty, wakes a new poller, so a job that blocks delays no
 * job behind it. No wakeup is lost, because each side writes before it reads, with sequential consistency:
 *
 *     submitter:  advance the tail,     then read `poll_flags`
 *     worker:     change `poll_flags`,  then read the tail
 *
 * One worker drains jobs shorter than a cache miss faster than several do. So a worker that repeatedly loses
 * the race for the head backs off, and the poller takes no job while the throughput is sufficient.
 */
#include "pool.h"

/* A lost race for the head adds CONTENTION_WEIGHT and a won one subtracts 1. Above the limit, a worker backs
 * off. */
#define CONTENTION_WEIGHT 8
#define CONTENTION_LIMIT 64

/* The delay that lets submitters accumulate jobs after a streak: per job of the streak, and at most. */
#define ACCUMULATE_NSEC 64
#define ACCUMULATE_MAX_NSEC 4000

/* At one job in this time the head's cache line is the bottleneck, and more workers cannot help. */
#define SATURATED_NSEC 50
/* The poller does not take jobs from a backlog that the busy workers will drain within this time. */
#define DRAIN_TIME_MAX_NSEC 4000

void pool_set_poller(Executor *pool, Worker *worker) {
    pool->poller.worker = worker;
    pool->poller.start_time = clock_now_nsec();
    pool->poller.start_head = ring_get_position(&pool->ring.head);
}

static void set_poller_needed(Executor *pool, bool needs_poller) {
    if (needs_poller != (bool)(atomic_load(&pool->poll_flags) & POLL_FLAG_POLLER_NEEDED))
        atomic_fetch_xor(&pool->poll_flags, POLL_FLAG_POLLER_NEEDED);
}

/* Under the lock. A worker that is still starting cannot be the poller: on_worker_start may block. */
void pool_update_poller(Executor *pool) {
    Worker *worker = TAILQ_FIRST(&pool->workers.idle);
    bool needs_poller = worker && !worker->starting && !pool->poller.worker && pool_uses_poller(pool);
    bool streaming = pool_can_stream(pool);

    set_poller_needed(pool, needs_poller && streaming);
    if (!needs_poller || (streaming && (atomic_load(&pool->poll_flags) & POLL_FLAG_SPINNING)) ||
        pool_queue_get_size(pool) == 0)
        return;

    pool_set_poller(pool, worker);
    set_poller_needed(pool, false);
    pool_signal_wakeup(pool, &worker->wakeup, WAKEUP_RECHECK);
}

void pool_request_poller(Executor *pool) {
    pool_lock(pool);
    pool_unlock(pool);
}

/* Under the lock: whether the busy workers' throughput since the last poll makes another worker useless. */
bool pool_has_sufficient_throughput(Executor *pool) {
    uint64_t elapsed = clock_now_nsec() - pool->poller.start_time;
    uint64_t taken = ring_get_position(&pool->ring.head) - pool->poller.start_head;

    if (taken < 8)
        return false;

    uint64_t nsec_per_job = elapsed / taken;
    return nsec_per_job <= SATURATED_NSEC ||
           nsec_per_job * (pool_queue_get_size(pool) + 1) <= DRAIN_TIME_MAX_NSEC;
}

static bool start_spinning(Executor *pool) {
    return !(atomic_fetch_or(&pool->poll_flags, POLL_FLAG_SPINNING) & POLL_FLAG_SPINNING);
}

static void stop_spinning(Executor *pool) {
    if ((atomic_fetch_and(&pool->poll_flags, ~POLL_FLAG_SPINNING) & POLL_FLAG_POLLER_NEEDED) &&
        ring_get_size(&pool->ring) > 0)
        pool_request_poller(pool);
}

/* For a pool that assigns jobs under the lock: spinning saves the submitter a futex wake. */
void pool_spin_on_wakeup(Worker *worker) {
    if (!start_spinning(worker->pool))
        return;
    spin_until(&worker->spinner, wakeup_is_signalled, &worker->wakeup);
    stop_spinning(worker->pool);
}

/* Uses pool_unlock_unchanged(): no invariant changes, and pool_unlock() would read the submitters' cache
 * line. */
static inline RingResult try_pop(Executor *pool, Job *ret_job) {
    for (;;) {
        RingResult result = ring_try_pop(&pool->ring, ret_job);

        if (result != RING_SEGMENT_END)
            return result;

        pool_lock(pool);
        bool moved = !pool->listed.overflow && ring_advance_segment(&pool->ring);
        pool_unlock_unchanged(pool);
        if (!moved)
            return RING_NOT_READY;
    }
}

static bool spin_for_job(Worker *worker, uint64_t streak, Job *ret_job) {
    Executor *pool = worker->pool;

    if (!ring_is_open(&pool->ring.head) || !start_spinning(pool))
        return false;

    /* Directly behind a submitter, each job would cost both sides a cache miss. */
    if (streak > 1 && !ring_has_work(&pool->ring))
        busy_wait(streak < ACCUMULATE_MAX_NSEC / ACCUMULATE_NSEC ? streak * ACCUMULATE_NSEC
                                                                 : ACCUMULATE_MAX_NSEC);

    if (spin_until(&worker->spinner, ring_has_work, &pool->ring) && try_pop(pool, ret_job) == RING_TAKEN) {
        stop_spinning(pool);
        return true;
    }

    /* No new poller is needed: the caller takes the lock and checks the queue. */
    atomic_fetch_and(&pool->poll_flags, ~POLL_FLAG_SPINNING);
    return false;
}

/* Runs `job`, and then all that it can take without the lock. Returns whether it stopped because of
 * contention for the head. */
bool pool_stream_jobs(Worker *worker, Job job) {
    Executor *pool = worker->pool;
    bool hooks = pool->config.before_execute || pool->config.after_execute;
    uint64_t n_completed = 0, streak_start = 0;
    unsigned contention = 0;

    for (;;) {
        RingResult result;

        if (hooks)
            pool_run_with_hooks(&pool->config, job);
        else
            job.function(job.arg);
        atomic_store_explicit(&worker->n_completed, ++n_completed, memory_order_release);
        if (pool->config.queue)
            return false;

        while ((result = try_pop(pool, &job)) == RING_CONTENDED)
            if ((contention += CONTENTION_WEIGHT) > CONTENTION_LIMIT)
                return true;
        if (contention > 0)
            contention--;

        if (result == RING_NOT_READY) {
            if (!spin_for_job(worker, n_completed - streak_start, &job))
                return false;
            streak_start = n_completed;
        }
    }
}
