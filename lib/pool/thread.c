/* Starting, renewing and exiting a worker's thread. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "pool.h"

static void *thread_main(void *arg);

static void allocate_slot(Worker *worker) {
    Executor *pool = worker->pool;
    Worker *next;

    worker->slot = 0;
    TAILQ_FOREACH(next, &pool->workers.all, link) {
        if (next->slot != worker->slot) {
            TAILQ_INSERT_BEFORE(next, worker, link);
            return;
        }
        worker->slot++;
    }
    TAILQ_INSERT_TAIL(&pool->workers.all, worker, link);
}

/* A worker counts as idle while it starts, or a job submitted meanwhile would start another. */
static void register_worker(Worker *worker) {
    allocate_slot(worker);
    worker->starting = true;
    atomic_store_explicit(&worker->wakeup, WAKEUP_NONE, memory_order_relaxed);
    TAILQ_INSERT_TAIL(&worker->pool->workers.idle, worker, idle_link);
    worker->pool->workers.n_idle++;
}

static int create_thread(Worker *worker) {
    sigset_t all, saved;
    pthread_t thread;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    int r = pthread_create(&thread, &worker->pool->thread_attributes, thread_main, worker);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return r == 0 ? 0 : -ENOMEM;
}

static void free_worker(Worker *worker) {
    if (worker->interrupt_fd >= 0)
        close(worker->interrupt_fd);
    pthread_mutex_destroy(&worker->interrupt_lock);
    free(worker);
}

int pool_start_worker(Executor *pool, Worker **ret_worker) {
    Worker *worker = aligned_alloc(alignof(Worker), sizeof(*worker));

    if (!worker)
        return -ENOMEM;

    *worker = (Worker){.pool = pool, .interrupt_lock = PTHREAD_MUTEX_INITIALIZER, .interrupt_fd = -1};
    register_worker(worker);
    if (create_thread(worker) < 0) {
        TAILQ_REMOVE(&pool->workers.idle, worker, idle_link);
        pool->workers.n_idle--;
        TAILQ_REMOVE(&pool->workers.all, worker, link);
        free_worker(worker);
        return -ENOMEM;
    }

    if (++pool->workers.size > pool->workers.largest_size)
        pool->workers.largest_size = pool->workers.size;
    *ret_worker = worker;
    return 0;
}

static void set_thread_name(const Worker *worker) {
    char suffix[12], name[sizeof(worker->pool->thread_name) + sizeof(suffix)];
    int length = snprintf(suffix, sizeof(suffix), "-%u", worker->slot);

    snprintf(name, sizeof(name), "%.*s%s", 15 - length, worker->pool->thread_name, suffix);
    pthread_setname_np(pthread_self(), name);
}

/* Returns under the lock. */
static void enter_worker(Worker *worker) {
    Executor *pool = worker->pool;
    const ExecutorConfig *config = &pool->config;

    pool_set_current_worker(worker);
    set_thread_name(worker);
    if (config->nice != 0)
        setpriority(PRIO_PROCESS, gettid(), pool->priority);
    worker->data = config->on_worker_start ? config->on_worker_start(config->userdata) : NULL;

    pool_lock(pool);
    worker->starting = false;
    if (pool->workers.renewing == worker)
        pool->workers.renewing = NULL;
}

static void clear_stale(Worker *worker) {
    worker->pool->workers.n_stale -= worker->stale;
    worker->stale = false;
}

/* Called and returns under the lock. Returns whether the worker is to be replaced. */
static bool exit_worker(Worker *worker, WorkerExitReason exit_reason) {
    Executor *pool = worker->pool;

    if (exit_reason == WORKER_EXIT_RENEW)
        pool->workers.renewing = worker;
    else {
        pool->workers.size--;
        worker->retired = true;
        clear_stale(worker);
    }
    pool_unlock(pool);

    if (pool->config.on_worker_exit)
        pool->config.on_worker_exit(worker->data, pool->config.userdata);
    worker->data = NULL;

    pool_lock(pool);
    TAILQ_REMOVE(&pool->workers.all, worker, link);
    if (pool->workers.n_busy == 0)
        ring_trim(&pool->ring);
    if (exit_reason == WORKER_EXIT_RETIRE)
        return false;

    clear_stale(worker);
    if (!pool_has_surplus_workers(pool))
        return true;
    pool->workers.renewing = NULL;
    pool->workers.size--;
    return false;
}

/* Releases the lock. Each thread joins the one that exited before it, and executor_free() joins the last. */
static void exit_thread(Executor *pool) {
    bool must_join = pool->unjoined.is_valid;
    pthread_t previous = pool->unjoined.thread;

    pool->unjoined.is_valid = true;
    pool->unjoined.thread = pthread_self();
    pool_set_current_worker(NULL);
    pool_unlock(pool);
    if (must_join)
        pthread_join(previous, NULL);
}

static void *thread_main(void *arg) {
    Worker *worker = arg;
    Executor *pool = worker->pool;

    for (;;) {
        enter_worker(worker);
        if (!exit_worker(worker, pool_run_worker(worker))) {
            free_worker(worker);
            break;
        }

        register_worker(worker);
        if (create_thread(worker) >= 0)
            break;

        /* No new thread can be created, so this one restarts as the replacement. */
        pool_unlock(pool);
    }

    exit_thread(pool);
    return NULL;
}
