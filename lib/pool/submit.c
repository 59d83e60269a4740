/* Submitting, reserving and removing work. */
#include <errno.h>

#include "pool.h"

/* For a submitter that waits for queue capacity. */
static _Thread_local Spinner spinner;

static inline void ensure_poller(Executor *pool) {
    if (atomic_load(&pool->poll_flags) == POLL_FLAG_POLLER_NEEDED)
        pool_request_poller(pool);
}

static inline size_t try_stream(Executor *pool, ExecutorFunction function, void *const *args, size_t n) {
    size_t count = ring_try_push(&pool->ring, function, args, n);

    if (count > 0)
        ensure_poller(pool);
    return count;
}

/* Under the lock. Usually only the segment has ended or `limit` is stale, which is fixed without closing the
 * tail for other submitters. */
static bool retry_stream(Executor *pool, Job job) {
    Ring *ring = &pool->ring;

    if (!ring_is_open(&ring->tail) || ring_extend(ring, job.function != pool_run_task) < 0)
        return false;

    ring_set_limit(ring, pool->config.queue_capacity);
    return ring_try_push(ring, job.function, &job.arg, 1) > 0;
}

typedef struct CapacityWait {
    Ring *ring;
    uint64_t head;
} CapacityWait;

static bool has_head_advanced(void *arg) {
    CapacityWait *wait = arg;

    if (ring_get_position(&wait->ring->head) >= wait->head)
        return true;

    /* Each poll takes the head's cache line from the workers. */
    busy_wait(500);
    return false;
}

/* Under the lock, which it may drop temporarily. Short jobs free capacity faster than a futex sleep. */
static bool spin_for_capacity(Executor *pool) {
    const ExecutorConfig *config = &pool->config;
    CapacityWait wait = {&pool->ring, ring_get_position(&pool->ring.tail) - config->queue_capacity / 2};

    if (config->rejection_policy != EXECUTOR_POLICY_BLOCK || pool->workers.size < config->maximum_pool_size ||
        !ring_is_open(&pool->ring.tail) || ring_get_size(&pool->ring) < config->queue_capacity)
        return false;

    pool_unlock(pool);
    spin_until(&spinner, has_head_advanced, &wait);
    pool_lock(pool);
    return true;
}

/* For an interrupted submitter, whose job may have been admitted meanwhile. */
static int withdraw_admission(Executor *pool, Admission *admission) {
    pool_lock(pool);
    if ((atomic_load(&admission->wakeup) & FUTEX_VALUE_MASK) != WAKEUP_READY) {
        STAILQ_REMOVE(&pool->blocked, admission, Admission, link);
        admission->outcome = -EINTR;
    }
    pool_unlock(pool);
    return admission->outcome;
}

/* Releases the lock. The thread that frees capacity admits the job for its submitter, which preserves FIFO
 * order. */
static int wait_for_capacity(Executor *pool, Admission *admission) {
    bool spin = !pool->config.queue && pool->config.queue_capacity == 0;

    STAILQ_INSERT_TAIL(&pool->blocked, admission, link);
    pool_unlock(pool);
    if (spin)
        spin_until(&spinner, wakeup_is_signalled, &admission->wakeup);

    pool_set_awaited_futex(&admission->wakeup);
    if (!executor_interrupted())
        wakeup_wait(&admission->wakeup, NEVER);
    pool_set_awaited_futex(NULL);
    return executor_interrupted() ? withdraw_admission(pool, admission) : admission->outcome;
}

static int admit_job(Executor *pool, Admission *admission) {
    bool may_wait = admission->mode == ADMIT_EXECUTE;
    Job job = admission->job;

    pool_lock(pool);
    if (retry_stream(pool, job) || (may_wait && spin_for_capacity(pool) && retry_stream(pool, job))) {
        pool_unlock_unchanged(pool);
        ensure_poller(pool);
        return EXECUTOR_ACCEPTED;
    }

    int r = pool_admit(pool, admission);
    if (r == EXECUTOR_WOULD_BLOCK && may_wait)
        return wait_for_capacity(pool, admission);

    pool_unlock(pool);
    return r;
}

static int call_reject_handler(Executor *pool, const Admission *admission) {
    Job job = admission->job;
    ExecutorWork work = pool_describe_job(job);
    int r = admission->on_reject(pool, &work, pool->config.userdata);

    if (r >= 0 && job.function == pool_run_future)
        pool_withdraw_future(job.arg);
    return r;
}

static __attribute__((noinline)) int submit_locked(Executor *pool, Job job) {
    Admission admission = {.job = job, .mode = pool_is_own_thread(pool) ? ADMIT_NESTED : ADMIT_EXECUTE};

    if (pool->config.queue && job.function != pool_run_task)
        return -EOPNOTSUPP;

    int r = admit_job(pool, &admission);
    if (r == OUTCOME_CUSTOM)
        return call_reject_handler(pool, &admission);
    if (r == EXECUTOR_CALLER_RUNS)
        job.function(job.arg);
    else if (r == EXECUTOR_DISCARDED || r == EXECUTOR_DISPLACED)
        pool_discard_job(r == EXECUTOR_DISCARDED ? job : admission.displaced, pool->config.on_discard,
                         pool->config.userdata);
    return r;
}

int executor_execute(Executor *executor, ExecutorFunction function, void *arg) {
    if (!function)
        return -EINVAL;
    if (try_stream(executor, function, &arg, 1) > 0)
        return EXECUTOR_ACCEPTED;
    return submit_locked(executor, (Job){function, arg});
}

ssize_t executor_execute_many(Executor *executor, ExecutorFunction function, void *const *args, size_t n) {
    size_t done = 0;

    if (!function)
        return -EINVAL;

    while (done < n) {
        size_t count = try_stream(executor, function, args + done, n - done);
        int r = count > 0 ? 0 : submit_locked(executor, (Job){function, args[done]});

        if (r < 0)
            return done > 0 ? (ssize_t)done : r;
        done += count > 0 ? count : 1;
    }
    return (ssize_t)done;
}

int executor_execute_task(Executor *executor, ExecutorTask *task) {
    return task->run ? executor_execute(executor, pool_run_task, task) : -EINVAL;
}

int executor_offer(Executor *executor, ExecutorTask *task, ExecutorTask **ret_displaced) {
    Admission admission = {.job = pool_make_task_job(task), .mode = ADMIT_OFFER};

    if (!task->run)
        return -EINVAL;

    int r = admit_job(executor, &admission);
    if (r == EXECUTOR_DISPLACED)
        *ret_displaced = admission.displaced.arg;
    return r;
}

int executor_reserve(Executor *executor) {
    pool_lock(executor);
    int r = executor->state < EXECUTOR_STOP ? 0 : -ESHUTDOWN;
    if (r >= 0)
        executor->n_reserved++;
    pool_unlock_unchanged(executor);
    return r;
}

int executor_publish(Executor *executor, ExecutorTask *task, unsigned flags) {
    Admission admission = {.job = pool_make_task_job(task),
                           .mode = flags & EXECUTOR_PUBLISH_AT_ONCE ? ADMIT_AT_ONCE : ADMIT_PUBLISH};
    int r = -EINVAL;

    pool_lock(executor);
    if (executor->n_reserved > 0) {
        executor->n_reserved--;
        if (task->run && !(flags & ~EXECUTOR_PUBLISH_AT_ONCE))
            r = pool_admit(executor, &admission);
    }
    pool_unlock(executor);
    return r;
}

void executor_unreserve(Executor *executor) {
    pool_lock(executor);
    if (executor->n_reserved > 0)
        executor->n_reserved--;
    pool_unlock(executor);
}

int executor_remove(Executor *executor, ExecutorTask *task) {
    pool_lock(executor);
    bool removed = pool_queue_remove(executor, task);
    pool_unlock(executor);
    return removed;
}

int executor_requeue(Executor *executor, ExecutorTask *task, void (*change)(ExecutorTask *task, void *arg),
                     void *arg) {
    if (!executor->config.queue)
        return -EOPNOTSUPP;

    pool_lock(executor);
    bool queued = pool_queue_remove(executor, task);
    change(task, arg);
    if (queued)
        pool_queue_push(executor, pool_make_task_job(task));
    pool_unlock_unchanged(executor);
    return queued;
}

size_t executor_purge(Executor *executor) {
    pool_lock(executor);
    ring_set_open(&executor->ring.head, false);
    size_t n = ring_remove_if(&executor->ring, pool_drop_cancelled_future);
    pool_unlock(executor);
    return n;
}
