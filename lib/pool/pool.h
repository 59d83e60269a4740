/* The internals of libexecutor.
 *
 * One lock guards every decision: admission, growth, retirement and run states. Code that holds it changes
 * only its own fields; pool_unlock() then restores the invariants (lock.c).
 *
 * Most submissions need no decision, because the pool has all its workers and the job is just queued. The
 * pool is then *streaming*: both ends of the ring are open, and submitters and workers use it without the
 * lock (stream.c). In any other state the ends are closed, which sends all threads to the lock. A pool with a
 * user-defined queue never streams.
 *
 * Cache lines, and their writers while streaming:
 *
 *   ring.tail    submitters, for each job          read by a worker that stops spinning
 *   ring.head    workers, for each job             read by a submitter once a segment, or capacity
 *   ring slots   one submitter, once               read by workers
 *   poll_flags   a worker that runs out of jobs    read by submitters, for each job
 *   Worker       its own thread, for each job      read by executor_get_stats()
 *   config       none
 *   lock         either side, once a segment, and to sleep or wake
 */
#pragma once

#include <pthread.h>

#include "ring.h"

/* The poller's sleep between two checks of the queue. */
#define POLL_INTERVAL_NSEC 100000

enum {
    POLL_FLAG_POLLER_NEEDED = 1 << 0, /* an idle worker sleeps, and there is no poller */
    POLL_FLAG_SPINNING = 1 << 1,      /* a worker is spinning for a job */
};

typedef struct Worker {
    /* Written only by the worker's thread. */
    alignas(CACHE_LINE) Executor *pool;
    _Atomic uint64_t n_completed; /* since it last held the lock */
    void *data;
    Spinner spinner;

    /* Under the pool's lock. The thread reads `job` without it once `wakeup` is WAKEUP_READY. */
    Wakeup wakeup;
    Job job;
    unsigned slot;
    bool starting; /* in on_worker_start */
    bool stale;    /* due for renewal */
    bool retired;  /* in on_worker_exit, and not to be replaced */
    uint64_t idle_since;
    TAILQ_ENTRY(Worker) link, idle_link;

    /* Changed under interrupt_lock, which may be taken under the pool's. */
    pthread_mutex_t interrupt_lock;
    _Atomic uint32_t interrupts;
    int interrupt_fd;
    _Atomic uint32_t *awaited_futex; /* see pool_set_awaited_futex() */
} Worker;

/* One submission, from pool_admit() until the submitter acts on its outcome. */
typedef struct Admission {
    Job job;
    enum {
        ADMIT_EXECUTE,
        ADMIT_NESTED, /* as execute, from one of the pool's workers */
        ADMIT_OFFER,
        ADMIT_PUBLISH,
        ADMIT_AT_ONCE,
    } mode;
    Job displaced;
    int (*on_reject)(Executor *executor, const ExecutorWork *work, void *userdata); /* with OUTCOME_CUSTOM */

    /* While the submitter is blocked on a full queue. */
    STAILQ_ENTRY(Admission) link;
    int outcome;
    Wakeup wakeup;
} Admission;

/* An internal ExecutorOutcome: the submitter must call on_reject. */
#define OUTCOME_CUSTOM (EXECUTOR_WOULD_BLOCK + 1)

/* The queued tasks outside the ring (queue.c): in the user's queue, or in the overflow list because the ring
 * would have had to allocate. */
typedef struct ListedTasks {
    uint64_t size;
    ExecutorTask *overflow, *overflow_last;
} ListedTasks;

/* thread.c adds and removes workers; worker.c moves them between idle and busy. */
typedef struct WorkerSet {
    TAILQ_HEAD(, Worker) all;  /* by slot, including those that are exiting */
    TAILQ_HEAD(, Worker) idle; /* the most recently idle first, those that are starting last */
    uint32_t size, largest_size, n_busy, n_idle, n_stale;
    Worker *renewing;
} WorkerSet;

/* The thread that exited last, which the next to exit or executor_free() joins (thread.c). */
typedef struct UnjoinedThread {
    bool is_valid;
    pthread_t thread;
} UnjoinedThread;

/* The idle worker that polls the queue, and the time and ring head at its last poll. */
typedef struct Poller {
    Worker *worker;
    uint64_t start_time, start_head;
} Poller;

/* For ExecutorStats. */
typedef struct TaskCounters {
    uint64_t n_assigned;  /* by pool_assign_job() */
    uint64_t n_completed; /* excludes each Worker.n_completed */
    uint64_t n_rejected;
} TaskCounters;

struct Executor {
    Ring ring;

    struct {
        alignas(CACHE_LINE) _Atomic uint32_t poll_flags;
    };

    struct {
        alignas(CACHE_LINE) ExecutorConfig config; /* the tunable members need the lock */
        ExecutorQueue queue;                       /* *config.queue, in this library's layout */
        char thread_name[16];
        int priority;
        pthread_attr_t thread_attributes;
    };

    /* The lock guards all that follows. */
    alignas(CACHE_LINE) pthread_mutex_t lock;
    Wakeup *deferred_wakeup;
    ExecutorState state;
    bool paused;

    ListedTasks listed;
    WorkerSet workers;
    UnjoinedThread unjoined;
    Poller poller;

    STAILQ_HEAD(, Admission) blocked; /* submitters that wait for capacity, oldest first */
    uint64_t n_reserved;
    uint64_t n_draining; /* executor_shutdown_now() calls in progress */
    TaskCounters counters;
    ExecutorStats last_notified_stats; /* as of the last on_change call */
    _Atomic uint32_t finished;         /* bit 0: on_terminated has returned */
};

static inline bool pool_is_threads_first(const Executor *pool) {
    const ExecutorConfig *config = &pool->config;

    if (config->growth != EXECUTOR_GROWTH_AUTO)
        return config->growth == EXECUTOR_GROWTH_THREADS_FIRST;
    return config->queue_capacity == EXECUTOR_QUEUE_UNBOUNDED &&
           config->maximum_pool_size > config->core_pool_size;
}

static inline bool pool_may_start_jobs(const Executor *pool) {
    return !pool->paused && pool->state < EXECUTOR_STOP;
}

/* job.c, future.c: no lock may be held, except by pool_drop_cancelled_future() */
void pool_run_task(void *task);
void pool_run_future(void *future);
ExecutorWork pool_describe_job(Job job);
ExecutorWork pool_describe_future(const ExecutorFuture *future);
bool pool_start_future(ExecutorFuture *future);
void pool_finish_future(ExecutorFuture *future);
bool pool_withdraw_future(ExecutorFuture *future);
bool pool_drop_cancelled_future(Job job);
void pool_run_with_hooks(const ExecutorConfig *config, Job job);
void pool_discard_job(Job job, ExecutorWorkHandler handler, void *userdata);

static inline Job pool_make_task_job(ExecutorTask *task) {
    return (Job){pool_run_task, task};
}

/* lock.c */
void pool_lock(Executor *pool);
void pool_unlock(Executor *pool);
void pool_unlock_unchanged(Executor *pool);
void pool_signal_wakeup(Executor *pool, Wakeup *wakeup, uint32_t value);
bool pool_uses_poller(const Executor *pool);
bool pool_can_stream(const Executor *pool);
uint64_t pool_get_poller_capacity(const Executor *pool);
bool pool_has_surplus_workers(Executor *pool);
void pool_get_stats(Executor *pool, ExecutorStats *ret_stats);

/* queue.c: under the lock */
uint64_t pool_queue_get_size(Executor *pool);
int pool_queue_push(Executor *pool, Job job);
bool pool_queue_pop(Executor *pool, Job *ret_job);
bool pool_queue_remove(Executor *pool, ExecutorTask *task);
bool pool_queue_displace(Executor *pool, Job new_job, bool only_tasks, Job *ret_job);
int pool_queue_refill(Executor *pool, bool may_allocate);

/* admission.c: under the lock */
int pool_admit(Executor *pool, Admission *admission);
int pool_assign_queued_jobs(Executor *pool);
bool pool_needs_worker(const Executor *pool, uint64_t n_waiting);

/* thread.c: under the lock */
int pool_start_worker(Executor *pool, Worker **ret_worker);

/* worker.c: pool_run_worker() is called under the lock, as is the rest */
typedef enum WorkerExitReason {
    WORKER_EXIT_NONE,
    WORKER_EXIT_RETIRE,
    WORKER_EXIT_RENEW,
} WorkerExitReason;

WorkerExitReason pool_run_worker(Worker *worker);
void pool_assign_job(Worker *worker, Job job);

/* stream.c */
bool pool_stream_jobs(Worker *worker, Job job);
void pool_spin_on_wakeup(Worker *worker);
void pool_set_poller(Executor *pool, Worker *worker);
void pool_update_poller(Executor *pool);
bool pool_has_sufficient_throughput(Executor *pool);
void pool_request_poller(Executor *pool);

/* current.c */
enum {
    INTERRUPT_TASK = 1 << 0,
    INTERRUPT_STOP = 1 << 1,
};

Worker *pool_get_current_worker(void);
void pool_set_current_worker(Worker *worker);
bool pool_is_own_thread(const Executor *pool);
void pool_interrupt(Worker *worker, uint32_t reason);
void pool_clear_task_interrupt(Worker *worker);

/* The bits of an awaited futex that hold its value. The others count interrupts. */
#define FUTEX_VALUE_MASK 0xffU

/* Registers the futex that this thread is about to wait on; pass NULL afterwards. An interrupt then changes
 * and wakes it, so a thread that loads the futex and then checks executor_interrupted() misses none. */
void pool_set_awaited_futex(_Atomic uint32_t *futex);
