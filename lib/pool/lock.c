/* pool_lock() and pool_unlock(). Unlocking restores these invariants: the ring's ends are open only while the
 * pool can stream; each queued job has a worker or a poller; blocked submitters are admitted if there is
 * capacity; a surplus or stale worker is woken; and a drained pool that is shut down is TERMINATED. */
#include "pool.h"

#define LOCK_TRIES 20

void pool_lock(Executor *pool) {
    /* Spin first: the lock is held for far less time than a futex sleep takes. */
    if (!pool->config.queue)
        for (unsigned i = 0; i < LOCK_TRIES; i++) {
            if (pthread_mutex_trylock(&pool->lock) == 0)
                return;
            busy_wait(100);
        }
    pthread_mutex_lock(&pool->lock);
}

/* Defers the last futex wake until after unlocking, or the thread would wake only to block on the lock. */
void pool_signal_wakeup(Executor *pool, Wakeup *wakeup, uint32_t value) {
    if (!wakeup_signal(wakeup, value))
        return;
    if (pool->deferred_wakeup)
        wake_futex(pool->deferred_wakeup);
    pool->deferred_wakeup = wakeup;
}

void pool_unlock_unchanged(Executor *pool) {
    Wakeup *wakeup = pool->deferred_wakeup;

    pool->deferred_wakeup = NULL;
    pthread_mutex_unlock(&pool->lock);
    if (wakeup)
        wake_futex(wakeup);
}

/* Whether jobs reach idle workers through the queue and a poller. If not, each is assigned to a worker. */
bool pool_uses_poller(const Executor *pool) {
    const ExecutorConfig *config = &pool->config;

    return !config->queue && config->queue_capacity > 0 && pool_may_start_jobs(pool) &&
           pool->workers.n_stale == 0 && pool->workers.size > 0 &&
           pool->workers.size >= config->core_pool_size && pool->workers.size <= config->maximum_pool_size;
}

/* Whether, in addition, a job that fits the queue would be queued regardless of the idle worker count. */
bool pool_can_stream(const Executor *pool) {
    return pool_uses_poller(pool) && !pool_needs_worker(pool, 1);
}

/* The number of queued jobs that the poller alone can handle, without pool_assign_queued_jobs(). */
uint64_t pool_get_poller_capacity(const Executor *pool) {
    if (!pool_uses_poller(pool))
        return 0;
    if (pool_can_stream(pool) || pool->workers.n_idle > pool->config.queue_capacity)
        return pool->config.queue_capacity;
    return pool->workers.n_idle;
}

/* Whether an idle worker should exit, regardless of its keep-alive. */
bool pool_has_surplus_workers(Executor *pool) {
    return pool->workers.size > pool->config.maximum_pool_size || pool->state >= EXECUTOR_STOP ||
           (pool->state == EXECUTOR_SHUTDOWN && pool_queue_get_size(pool) == 0);
}

static void update_ends(Executor *pool) {
    Ring *ring = &pool->ring;
    bool head_open = pool_can_stream(pool) && STAILQ_EMPTY(&pool->blocked);
    bool tail_open = head_open && pool->state == EXECUTOR_RUNNING && !pool->listed.overflow;

    ring_set_limit(ring, pool->config.queue_capacity);
    ring_set_open(&ring->tail, tail_open);
    ring_set_open(&ring->head, head_open);
}

static void admit_blocked(Executor *pool) {
    for (Admission *first; (first = STAILQ_FIRST(&pool->blocked));) {
        first->outcome = pool_admit(pool, first);
        if (first->outcome == EXECUTOR_WOULD_BLOCK)
            return;

        STAILQ_REMOVE_HEAD(&pool->blocked, link);
        pool_signal_wakeup(pool, &first->wakeup, WAKEUP_READY);
    }
}

/* Wakes one surplus or stale worker. Its exit calls pool_unlock(), which wakes the next. */
static void wake_exiting_worker(Executor *pool) {
    Worker *worker = NULL;

    if (pool_has_surplus_workers(pool))
        worker = TAILQ_FIRST(&pool->workers.idle);
    else if (pool->workers.n_stale > 0 && !pool->workers.renewing)
        TAILQ_FOREACH(worker, &pool->workers.idle, idle_link)
            if (worker->stale)
                break;

    if (worker)
        pool_signal_wakeup(pool, &worker->wakeup, WAKEUP_RECHECK);
}

static bool terminate_if_done(Executor *pool) {
    if (pool->state == EXECUTOR_RUNNING || pool->state == EXECUTOR_TERMINATED ||
        !TAILQ_EMPTY(&pool->workers.all) || pool->n_reserved > 0 || pool->n_draining > 0 ||
        pool_queue_get_size(pool) > 0)
        return false;

    pool->state = EXECUTOR_TERMINATED;
    return true;
}

void pool_get_stats(Executor *pool, ExecutorStats *ret_stats) {
    uint64_t n_completed = pool->counters.n_completed, n_queued = pool_queue_get_size(pool);
    Worker *worker;

    if (!pool->config.queue)
        TAILQ_FOREACH(worker, &pool->workers.all, link)
            n_completed += atomic_load_explicit(&worker->n_completed, memory_order_acquire);

    *ret_stats = (ExecutorStats){
        .state = pool->state,
        .paused = pool->paused,
        .pool_size = pool->workers.size,
        .largest_pool_size = pool->workers.largest_size,
        .active_count = pool->workers.n_busy,
        .queue_size = n_queued < UINT32_MAX ? n_queued : UINT32_MAX,
        .task_count = pool->counters.n_assigned + pool->listed.size + ring_get_position(&pool->ring.tail) -
                      pool->ring.n_withdrawn,
        .completed_task_count = n_completed,
        .rejected_count = pool->counters.n_rejected,
    };
}

static bool stats_equal(const ExecutorStats *a, const ExecutorStats *b) {
    return a->state == b->state && a->paused == b->paused && a->pool_size == b->pool_size &&
           a->largest_pool_size == b->largest_pool_size && a->active_count == b->active_count &&
           a->queue_size == b->queue_size && a->task_count == b->task_count &&
           a->completed_task_count == b->completed_task_count && a->rejected_count == b->rejected_count;
}

static void notify_change(Executor *pool) {
    ExecutorStats stats;

    pool_get_stats(pool, &stats);
    if (stats_equal(&stats, &pool->last_notified_stats))
        return;
    pool->last_notified_stats = stats;
    pool->config.on_change(pool->config.userdata);
}

static void finish_termination(Executor *pool) {
    if (pool->config.on_terminated)
        pool->config.on_terminated(pool->config.userdata);

    /* From this store on, the pool may be freed. */
    atomic_store(&pool->finished, true);
    wake_futex(&pool->finished);
}

void pool_unlock(Executor *pool) {
    /* Close the ends before reading the queue size, so that no concurrent push is missed. */
    pool_queue_refill(pool, false);
    update_ends(pool);
    if (pool_queue_get_size(pool) > pool_get_poller_capacity(pool))
        pool_assign_queued_jobs(pool);
    admit_blocked(pool);
    update_ends(pool);

    if (!pool->config.queue)
        pool_update_poller(pool);
    wake_exiting_worker(pool);

    bool terminated = terminate_if_done(pool);
    if (pool->config.on_change)
        notify_change(pool);
    pool_unlock_unchanged(pool);
    if (terminated)
        finish_termination(pool);
}
