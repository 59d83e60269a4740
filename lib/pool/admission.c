/* The admission rules of ThreadPoolExecutor: when the pool grows, and when a job is queued or rejected. */
#include <errno.h>

#include "pool.h"

/* Whether the pool should grow for `n_waiting` jobs that no idle worker can take. */
bool pool_needs_worker(const Executor *pool, uint64_t n_waiting) {
    const ExecutorConfig *config = &pool->config;

    if (pool->workers.size == 0 || pool->workers.size < config->core_pool_size)
        return true;
    return pool->workers.size < config->maximum_pool_size &&
           (pool_is_threads_first(pool) || n_waiting > config->queue_capacity);
}

/* Idle workers above a lowered maximum are about to retire, and do not count. */
static Worker *get_available_worker(Executor *pool) {
    return pool->workers.n_busy < pool->config.maximum_pool_size ? TAILQ_FIRST(&pool->workers.idle) : NULL;
}

/* Assigns queued jobs to idle workers, and to new ones as far as the growth rules allow. */
int pool_assign_queued_jobs(Executor *pool) {
    for (uint64_t n; pool_may_start_jobs(pool) && (n = pool_queue_get_size(pool)) > 0;) {
        Worker *worker = get_available_worker(pool);
        Job job;

        if (!worker && !pool_needs_worker(pool, n))
            break;
        if (!worker && pool_start_worker(pool, &worker) < 0)
            return -ENOMEM;
        if (pool_queue_pop(pool, &job))
            pool_assign_job(worker, job);
    }
    return 0;
}

static bool has_capacity(Executor *pool) {
    /* A worker that is being renewed would have taken a job, so it counts as one more queue slot. */
    bool renewal = pool->workers.renewing && pool->workers.renewing->stale;

    return pool->config.queue_capacity == EXECUTOR_QUEUE_UNBOUNDED ||
           pool_queue_get_size(pool) < (uint64_t)pool->config.queue_capacity + renewal;
}

/* The idle worker for a new job, after the queued jobs have been assigned theirs; or NULL. */
static Worker *get_spare_worker(Executor *pool) {
    /* If the queue is not full, this is reached only when each idle worker already has a queued job. */
    if (pool_uses_poller(pool) && has_capacity(pool))
        return NULL;

    pool_assign_queued_jobs(pool);
    return get_available_worker(pool);
}

/* Returns 1 if the job was assigned, 0 if the rules give it no worker, or -ENOMEM if no thread can start. */
static int try_assign_job(Executor *pool, const Admission *admission) {
    bool at_once = admission->mode == ADMIT_AT_ONCE;
    int r = 0;

    if (pool->paused && !at_once)
        return 0;

    Worker *worker = at_once ? TAILQ_FIRST(&pool->workers.idle) : get_spare_worker(pool);
    if (worker ? pool->workers.size < pool->config.core_pool_size
               : at_once || pool_needs_worker(pool, pool_queue_get_size(pool) + 1))
        r = pool_start_worker(pool, &worker);
    if (!worker)
        return r;

    pool_assign_job(worker, admission->job);
    return 1;
}

static int displace_oldest_job(Executor *pool, Admission *admission) {
    bool is_task = admission->job.function == pool_run_task;

    /* Allocate the slot first: the displaced job cannot be put back. */
    if (!is_task && (pool_queue_refill(pool, true) < 0 || ring_extend(&pool->ring, true) < 0))
        return -ENOMEM;
    if (!pool_queue_displace(pool, admission->job, admission->mode == ADMIT_OFFER, &admission->displaced))
        return EXECUTOR_DISCARDED;

    pool_queue_push(pool, admission->job);
    return EXECUTOR_DISPLACED;
}

static int apply_policy(Executor *pool, Admission *admission) {
    ExecutorPolicy policy = pool->config.rejection_policy;

    /* A worker that blocked on its own pool's queue could deadlock the pool. */
    if (policy == EXECUTOR_POLICY_BLOCK)
        return admission->mode == ADMIT_NESTED ? pool_queue_push(pool, admission->job) : EXECUTOR_WOULD_BLOCK;

    pool->counters.n_rejected++;
    switch (policy) {
    case EXECUTOR_POLICY_CALLER_RUNS:
        return EXECUTOR_CALLER_RUNS;
    case EXECUTOR_POLICY_DISCARD:
        return EXECUTOR_DISCARDED;
    case EXECUTOR_POLICY_DISCARD_OLDEST:
        return displace_oldest_job(pool, admission);
    case EXECUTOR_POLICY_CUSTOM:
        admission->on_reject = pool->config.on_reject;
        return admission->mode == ADMIT_OFFER ? -EAGAIN : OUTCOME_CUSTOM;
    default:
        return -EAGAIN;
    }
}

/* Returns an outcome for the submitter to carry out, or an error. */
int pool_admit(Executor *pool, Admission *admission) {
    bool reserved = admission->mode >= ADMIT_PUBLISH;

    if (pool->state > (reserved ? EXECUTOR_SHUTDOWN : EXECUTOR_RUNNING))
        return -ESHUTDOWN;

    ring_set_open(&pool->ring.tail, false);
    if (admission->mode != ADMIT_AT_ONCE && pool_queue_get_size(pool) < pool_get_poller_capacity(pool))
        return pool_queue_push(pool, admission->job);

    /* With both ends closed the queue size is stable, so a job is rejected only if the queue is full. */
    ring_set_open(&pool->ring.head, false);
    int r = try_assign_job(pool, admission);
    if (r > 0)
        return EXECUTOR_ACCEPTED;
    if (r < 0 && admission->mode < ADMIT_OFFER && (pool->workers.size == 0 || !has_capacity(pool)))
        return r;

    if (reserved || has_capacity(pool))
        return pool_queue_push(pool, admission->job);
    return apply_policy(pool, admission);
}
