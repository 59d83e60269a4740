/* Creating, configuring and shutting down a pool. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cpus.h"
#include "layout.h"
#include "pool.h"

/* How often a thread that awaits termination tries again to start a worker for the queue. */
#define RETRY_USEC 250000

void executor_config_init_sized(ExecutorConfig *config, const size_t *layout) {
    uint32_t n_cpus = pool_count_usable_cpus();
    ExecutorConfig defaults = {
        .core_pool_size = n_cpus,
        .maximum_pool_size = n_cpus,
        .queue_capacity = EXECUTOR_QUEUE_UNBOUNDED,
        .keep_alive_usec = 60000000,
    };

    layout_copy(config, layout[LAYOUT_CONFIG], &defaults, sizeof(defaults));
}

static bool tuning_is_valid(const ExecutorConfig *tuning) {
    ExecutorPolicy last_policy = tuning->on_reject ? EXECUTOR_POLICY_CUSTOM : EXECUTOR_POLICY_BLOCK;

    return tuning->maximum_pool_size >= 1 && tuning->core_pool_size <= tuning->maximum_pool_size &&
           (tuning->keep_alive_usec > 0 || !tuning->allow_core_thread_timeout) &&
           (unsigned)tuning->growth <= EXECUTOR_GROWTH_THREADS_FIRST &&
           (unsigned)tuning->rejection_policy <= last_policy;
}

static bool config_is_valid(const ExecutorConfig *config, const ExecutorQueue *queue) {
    if (config->queue ? !queue->push || !queue->pop || !queue->remove || !queue->victim
                      : config->on_change != NULL)
        return false;
    return config->nice >= 0 && config->nice <= 19 && tuning_is_valid(config);
}

static void destroy_pool(Executor *pool) {
    ring_destroy(&pool->ring);
    pthread_attr_destroy(&pool->thread_attributes);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

static int init_pool(Executor *pool, const ExecutorConfig *config, const ExecutorQueue *queue) {
    *pool = (Executor){.config = *config, .queue = *queue, .lock = PTHREAD_MUTEX_INITIALIZER};
    ring_init(&pool->ring);
    TAILQ_INIT(&pool->workers.all);
    TAILQ_INIT(&pool->workers.idle);
    STAILQ_INIT(&pool->blocked);

    snprintf(pool->thread_name, sizeof(pool->thread_name), "%s", config->thread_name ?: "executor");
    pool->config.thread_name = pool->thread_name;
    pool->config.source = NULL;
    pool->priority = getpriority(PRIO_PROCESS, gettid()) + config->nice;

    pthread_attr_init(&pool->thread_attributes);
    if (config->stack_size > 0 &&
        pthread_attr_setstacksize(&pool->thread_attributes, config->stack_size) != 0)
        return -EINVAL;
    return config->queue ? 0 : ring_allocate(&pool->ring);
}

int executor_new_sized(const ExecutorConfig *config, Executor **ret_executor, const size_t *layout) {
    ExecutorConfig settings;
    ExecutorQueue queue = {0};

    if (!layout_is_supported(layout))
        return -EPROTONOSUPPORT;

    layout_copy(&settings, sizeof(settings), config, layout[LAYOUT_CONFIG]);
    if (settings.queue)
        layout_copy(&queue, sizeof(queue), settings.queue, layout[LAYOUT_QUEUE]);
    if (!config_is_valid(&settings, &queue))
        return -EINVAL;

    Executor *pool = aligned_alloc(alignof(Executor), sizeof(*pool));
    if (!pool)
        return -ENOMEM;

    int r = init_pool(pool, &settings, &queue);
    if (r < 0) {
        destroy_pool(pool);
        return r;
    }

    /* First, so that hooks which find the pool through this variable can use it. */
    *ret_executor = pool;
    if (pool_is_threads_first(pool))
        executor_prestart_core_threads(pool);
    return 0;
}

static int wait_until_finished(Executor *pool, uint64_t deadline, bool is_interruptible) {
    for (uint32_t finished; !((finished = atomic_load(&pool->finished)) & FUTEX_VALUE_MASK);) {
        uint64_t now = clock_now_nsec(), retry = clock_add_usec(now, RETRY_USEC);

        if (now >= deadline)
            return -ETIMEDOUT;
        if (is_interruptible && executor_interrupted())
            return -EINTR;
        if (!wait_on_futex(&pool->finished, finished, retry < deadline ? retry : deadline))
            executor_ensure_workers(pool);
    }
    return 0;
}

Executor *executor_free(Executor *executor) {
    if (!executor)
        return NULL;

    executor_shutdown(executor);
    if (pool_is_own_thread(executor))
        return NULL; /* leak the pool: freeing it under its own worker is a use after free */

    wait_until_finished(executor, NEVER, false);
    if (executor->unjoined.is_valid)
        pthread_join(executor->unjoined.thread, NULL);
    destroy_pool(executor);
    return NULL;
}

static void advance_state(Executor *pool, ExecutorState state) {
    if (pool->state < state)
        pool->state = state;
    pool->paused = false;
}

void executor_shutdown(Executor *executor) {
    pool_lock(executor);
    advance_state(executor, EXECUTOR_SHUTDOWN);
    pool_unlock(executor);
}

void executor_shutdown_now(Executor *executor, ExecutorWorkHandler handler, void *arg) {
    Worker *worker;
    Job job;

    pool_lock(executor);
    advance_state(executor, EXECUTOR_STOP);
    ring_set_open(&executor->ring.tail, false);
    ring_set_open(&executor->ring.head, false);
    TAILQ_FOREACH(worker, &executor->workers.all, link)
        pool_interrupt(worker, INTERRUPT_STOP);

    executor->n_draining++;
    while (pool_queue_pop(executor, &job)) {
        pool_unlock(executor);
        pool_discard_job(job, handler ?: executor->config.on_discard,
                         handler ? arg : executor->config.userdata);
        pool_lock(executor);
    }
    executor->n_draining--;
    pool_unlock(executor);
}

int executor_await_termination(Executor *executor, uint64_t timeout_usec) {
    uint64_t deadline = clock_add_usec(clock_now_nsec(), timeout_usec);

    if (pool_is_own_thread(executor))
        return -EDEADLK;

    pool_set_awaited_futex(&executor->finished);
    int r = wait_until_finished(executor, deadline, true);
    pool_set_awaited_futex(NULL);
    return r;
}

static bool has_same_fixed_members(const ExecutorConfig *a, const ExecutorConfig *b) {
    return a->thread_name == b->thread_name && a->stack_size == b->stack_size && a->nice == b->nice &&
           a->queue == b->queue && a->userdata == b->userdata && a->on_worker_start == b->on_worker_start &&
           a->on_worker_exit == b->on_worker_exit && a->before_execute == b->before_execute &&
           a->after_execute == b->after_execute && a->on_discard == b->on_discard &&
           a->on_terminated == b->on_terminated && a->on_change == b->on_change;
}

/* Under the lock. A config that is not a copy of the pool's says nothing about the fixed members: programs
 * build one from the defaults, or share one between pools. */
static bool can_apply(const Executor *pool, const ExecutorConfig *tuning) {
    const ExecutorConfig *current = &pool->config;

    if (!tuning_is_valid(tuning))
        return false;
    if (tuning->source == pool)
        return has_same_fixed_members(tuning, current);
    return tuning->on_reject == current->on_reject || !tuning->userdata ||
           tuning->userdata == current->userdata;
}

/* Under the lock. */
static void apply_tuning(Executor *executor, const ExecutorConfig *config) {
    ExecutorConfig *current = &executor->config;
    Worker *worker;

    /* Idle workers computed their sleep deadlines from these members. */
    if (config->core_pool_size != current->core_pool_size ||
        config->keep_alive_usec != current->keep_alive_usec ||
        config->allow_core_thread_timeout != current->allow_core_thread_timeout)
        TAILQ_FOREACH(worker, &executor->workers.idle, idle_link)
            pool_signal_wakeup(executor, &worker->wakeup, WAKEUP_RECHECK);

    current->core_pool_size = config->core_pool_size;
    current->maximum_pool_size = config->maximum_pool_size;
    current->queue_capacity = config->queue_capacity;
    current->keep_alive_usec = config->keep_alive_usec;
    current->allow_core_thread_timeout = config->allow_core_thread_timeout;
    current->growth = config->growth;
    current->rejection_policy = config->rejection_policy;
    current->on_reject = config->on_reject;
}

int executor_configure_sized(Executor *executor, const ExecutorConfig *config, const size_t *layout) {
    if (!layout_is_supported(layout))
        return -EPROTONOSUPPORT;

    pool_lock(executor);
    /* Members that the program does not know keep their values. */
    ExecutorConfig tuning = executor->config;
    memcpy(&tuning, config, layout[LAYOUT_CONFIG]);
    if (!tuning.on_reject && tuning.source != executor)
        tuning.on_reject = executor->config.on_reject;

    bool is_valid = can_apply(executor, &tuning);
    if (is_valid)
        apply_tuning(executor, &tuning);
    pool_unlock(executor);
    return is_valid ? 0 : -EINVAL;
}

void executor_get_config_sized(Executor *executor, ExecutorConfig *ret_config, const size_t *layout) {
    pool_lock(executor);
    ExecutorConfig config = executor->config;
    pool_unlock_unchanged(executor);

    config.source = executor;
    layout_copy(ret_config, layout[LAYOUT_CONFIG], &config, sizeof(config));
}

void executor_get_stats_sized(Executor *executor, ExecutorStats *ret_stats, const size_t *layout) {
    ExecutorStats stats;

    pool_lock(executor);
    pool_get_stats(executor, &stats);
    pool_unlock_unchanged(executor);
    layout_copy(ret_stats, layout[LAYOUT_STATS], &stats, sizeof(stats));
}

static void set_paused(Executor *pool, bool paused) {
    pool_lock(pool);
    pool->paused = paused && pool->state == EXECUTOR_RUNNING;
    pool_unlock(pool);
}

void executor_pause(Executor *executor) {
    set_paused(executor, true);
}

void executor_resume(Executor *executor) {
    set_paused(executor, false);
}

int executor_prestart_core_threads(Executor *executor) {
    Worker *worker;
    int n = 0;

    pool_lock(executor);
    while (executor->state == EXECUTOR_RUNNING && executor->workers.size < executor->config.core_pool_size &&
           pool_start_worker(executor, &worker) >= 0)
        n++;
    pool_unlock(executor);
    return n;
}

void executor_renew_workers(Executor *executor) {
    Worker *worker;

    pool_lock(executor);
    TAILQ_FOREACH(worker, &executor->workers.all, link)
        if (!worker->stale && !worker->retired) {
            worker->stale = true;
            executor->workers.n_stale++;
        }
    pool_unlock(executor);
}

int executor_ensure_workers(Executor *executor) {
    pool_lock(executor);
    int r = pool_assign_queued_jobs(executor);
    pool_unlock(executor);
    return r;
}
