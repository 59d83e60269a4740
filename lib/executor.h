/*
 * libexecutor: a thread pool that behaves as Java's ThreadPoolExecutor does.
 *
 * Calls return 0 or more, or a negative errno; ret_ outputs change only on success. Unless it says
 * otherwise, every call may be made from any thread at any time, also from one of the pool's own tasks, and
 * waits neither for a task nor for a thread. Time spans are microseconds on the monotonic clock. Only
 * executor_free() is a cancellation point. In a task that is interrupted, each call that would wait returns
 * -EINTR instead, except executor_free(); the task stays interrupted.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EXECUTOR_QUEUE_UNBOUNDED UINT32_MAX
#define EXECUTOR_FOREVER UINT64_MAX

typedef struct Executor Executor;
typedef struct ExecutorFuture ExecutorFuture;
typedef struct ExecutorTask ExecutorTask;

typedef void (*ExecutorFunction)(void *arg);
typedef void *(*ExecutorCallable)(void *arg);

/* Work that the caller owns, usually as a member of something larger. Set run and zero the rest. The pool
 * never touches it once run() has been entered, so run() may free it or submit it again. */
struct ExecutorTask {
    void (*run)(ExecutorTask *task);
    ExecutorTask *next; /* the pool's */
};

/* Work as callbacks see it. Exactly one of task, function and callable is set. */
typedef struct ExecutorWork {
    ExecutorTask *task;
    ExecutorFunction function; /* from executor_execute() */
    ExecutorCallable callable; /* from executor_submit() */
    void *arg;                 /* of function or callable */
} ExecutorWork;

typedef void (*ExecutorWorkHandler)(const ExecutorWork *work, void *userdata);

typedef enum ExecutorState {
    EXECUTOR_RUNNING,
    EXECUTOR_SHUTDOWN, /* refuses new work and drains the queue */
    EXECUTOR_STOP,     /* has drained the queue and interrupted the running tasks */
    EXECUTOR_TERMINATED,
} ExecutorState;

/* What a task does once the pool has its core size and no worker is idle. */
typedef enum ExecutorGrowth {
    EXECUTOR_GROWTH_AUTO,          /* threads first if the queue is unbounded and the maximum above core */
    EXECUTOR_GROWTH_QUEUE_FIRST,   /* queue; start a worker only if the queue is full */
    EXECUTOR_GROWTH_THREADS_FIRST, /* start a worker; queue only at the maximum. Prestarts the core. */
} ExecutorGrowth;

/* What happens to a task for which there is neither a worker nor queue capacity. */
typedef enum ExecutorPolicy {
    EXECUTOR_POLICY_ABORT, /* -EAGAIN */
    EXECUTOR_POLICY_CALLER_RUNS,
    EXECUTOR_POLICY_DISCARD,
    EXECUTOR_POLICY_DISCARD_OLDEST, /* with nothing queued, discards the new task */
    EXECUTOR_POLICY_BLOCK,          /* waits for capacity; the pool's own tasks exceed it instead */
    EXECUTOR_POLICY_CUSTOM,         /* calls on_reject */
} ExecutorPolicy;

/* The result of a submission that did not fail. */
typedef enum ExecutorOutcome {
    EXECUTOR_ACCEPTED,
    EXECUTOR_DISPLACED, /* accepted, in place of a queued task */
    EXECUTOR_DISCARDED,
    EXECUTOR_CALLER_RUNS,
    EXECUTOR_WOULD_BLOCK, /* from executor_offer() only */
} ExecutorOutcome;

/* A user-defined queue, for another order than first in, first out. The calls are made under the pool's
 * lock with the pool's userdata; they cannot fail and must not call the pool, which counts the size itself.
 * Such a pool takes only ExecutorTask work, never spins, and keeps exact counters. */
typedef struct ExecutorQueue {
    void (*push)(ExecutorTask *task, void *userdata);
    ExecutorTask *(*pop)(void *userdata);               /* never called on an empty queue */
    bool (*remove)(ExecutorTask *task, void *userdata); /* false if it is not queued */
    /* The queued task that discard-oldest may displace, or NULL. The pool then calls remove() on it. */
    ExecutorTask *(*victim)(ExecutorTask *new_task, void *userdata);
} ExecutorQueue;

typedef struct ExecutorConfig {
    /* Tunable with executor_configure(). */
    uint32_t core_pool_size;        /* at most the maximum */
    uint32_t maximum_pool_size;     /* at least 1 */
    uint32_t queue_capacity;        /* 0 is a direct hand-off */
    bool allow_core_thread_timeout; /* needs a keep-alive above 0 */
    uint64_t keep_alive_usec;       /* idle time before a worker retires, or EXECUTOR_FOREVER */
    ExecutorGrowth growth;
    ExecutorPolicy rejection_policy;

    /* Fixed by executor_new(), except on_reject. Workers start with all signals blocked. */
    const char *thread_name;    /* copied; workers are called NAME-SLOT, with NAME cut to fit 15 bytes */
    size_t stack_size;          /* 0 is the C library's default */
    int nice;                   /* 1 to 19 is added to the pool's creator's; 0 inherits, as any thread does */
    const ExecutorQueue *queue; /* optional; must outlive the pool */
    void *userdata;

    /* Hooks, all optional. Except for on_change they run with no lock held and may call the pool. */

    /* On the new thread. The result is executor_worker_data(). */
    void *(*on_worker_start)(void *userdata);
    /* On the exiting thread, which no longer counts in pool_size but keeps its slot and delays TERMINATED. */
    void (*on_worker_exit)(void *worker_data, void *userdata);
    /* On the worker, around each task. By after_execute, the task may have freed what work points to. */
    ExecutorWorkHandler before_execute;
    ExecutorWorkHandler after_execute;
    /* Accepted or discarded work that will never run, so that its argument can be released. */
    ExecutorWorkHandler on_discard;
    /* EXECUTOR_POLICY_CUSTOM, in the submitter, who gets the result. 0 or more: the handler has dealt with
     * the work. Negative: it is the submitter's again. In the first case a future is cancelled. Tunable. */
    int (*on_reject)(Executor *executor, const ExecutorWork *work, void *userdata);
    /* Once, when the state has become TERMINATED, on the thread that made it so. */
    void (*on_terminated)(void *userdata);
    /* With a user-defined queue only: after any change to ExecutorStats, and when a worker has become idle.
     * From any thread and under the pool's lock, so it must not call the pool. */
    void (*on_change)(void *userdata);

    /* Since 0.3.0. */
    const Executor *source; /* set by executor_get_config(), for executor_configure() */
} ExecutorConfig;

typedef struct ExecutorStats {
    ExecutorState state;
    bool paused;
    uint32_t pool_size;
    uint32_t largest_pool_size;
    uint32_t active_count; /* workers that are not idle */
    uint32_t queue_size;
    uint64_t task_count;           /* completed, running and queued */
    uint64_t completed_task_count; /* by workers, so without those that callers ran */
    uint64_t rejected_count;       /* met a rejection policy other than block */
} ExecutorStats;

/* Binary compatibility. The structs listed here gain members at their ends, and the others never change. The
 * inline functions below pass this list to the library, which reads and writes no more than these sizes. Only
 * a language binding needs to call the _sized functions itself. */

static inline const size_t *executor_get_layout(void) {
    static const size_t sizes[] = {
        sizeof(ExecutorConfig), sizeof(ExecutorQueue), sizeof(ExecutorStats), sizeof(ExecutorWork), 0,
    };
    return sizes;
}

void executor_config_init_sized(ExecutorConfig *config, const size_t *layout);
int executor_new_sized(const ExecutorConfig *config, Executor **ret_executor, const size_t *layout);
int executor_configure_sized(Executor *executor, const ExecutorConfig *config, const size_t *layout);
void executor_get_config_sized(Executor *executor, ExecutorConfig *ret_config, const size_t *layout);
void executor_get_stats_sized(Executor *executor, ExecutorStats *ret_stats, const size_t *layout);

/* Life cycle */

/* As many workers as the CPU affinity and the cgroups' CPU quota allow, an unbounded queue, a keep-alive of
 * 60 s, and the abort policy. */
static inline void executor_config_init(ExecutorConfig *config) {
    executor_config_init_sized(config, executor_get_layout());
}

/* Copies config. The caller frees *ret_executor with executor_free().
 * -EINVAL, -ENOMEM; -EPROTONOSUPPORT if the library is older than this header. Core threads that cannot be
 * prestarted are started when tasks come. */
static inline int executor_new(const ExecutorConfig *config, Executor **ret_executor) {
    return executor_new_sized(config, ret_executor, executor_get_layout());
}

/* Shuts down, waits for all accepted work and the workers, and returns NULL. Accepts NULL. Prompt on a
 * TERMINATED pool, even while on_terminated is returning. Not for the pool's own tasks and hooks, nor while
 * a thread other than a worker may still be in a call on this pool. */
Executor *executor_free(Executor *executor);

/* Refuses new work from now on, clears a pause, and lets accepted work finish. */
void executor_shutdown(Executor *executor);

/* Refuses new work, interrupts what runs, and hands what is queued to take(), in order, with no lock
 * held and without allocating. If take is NULL it goes to on_discard. Queued futures are cancelled. */
void executor_shutdown_now(Executor *executor, ExecutorWorkHandler handler, void *arg);

/* Waits until the pool is TERMINATED and on_terminated has returned. -ETIMEDOUT, -EINTR; -EDEADLK on one of
 * its workers. */
int executor_await_termination(Executor *executor, uint64_t timeout_usec);

/* Submitting */

/* Has function(arg) run. Returns an ExecutorOutcome, having carried out the policy: discarded and displaced
 * work has gone to on_discard, and with EXECUTOR_CALLER_RUNS the function has run. After an error arg is
 * still the caller's: -EAGAIN rejected, -ESHUTDOWN shut down (under every policy), -ENOMEM no memory or no
 * thread for it, -EINVAL no function, -EOPNOTSUPP the pool has a user-defined queue, -EINTR interrupted
 * under the block policy. */
int executor_execute(Executor *executor, ExecutorFunction function, void *arg);

/* The same for each of args in order, up to the first error. Returns how many came before it, or the error
 * if none did. */
ssize_t executor_execute_many(Executor *executor, ExecutorFunction function, void *const *args, size_t n);

/* As executor_execute(), but queueing it never allocates. The task must stay valid until it is run,
 * discarded, removed or handed back, and must not be submitted again before then. */
int executor_execute_task(Executor *executor, ExecutorTask *task);

/* Admission that never blocks, runs or calls back: the caller carries out the ExecutorOutcome. With
 * EXECUTOR_DISPLACED *ret_displaced is the caller's again; only an ExecutorTask is ever displaced. If no
 * thread can be started the task is queued if it fits: see executor_ensure_workers().
 * -EAGAIN (the abort and custom policies), -ESHUTDOWN, -EINVAL (no run). */
int executor_offer(Executor *executor, ExecutorTask *task, ExecutorTask **ret_displaced);

/* 1 if the task was queued and is now the caller's again; 0 if not: a worker has it, or had. */
int executor_remove(Executor *executor, ExecutorTask *task);

/* With a user-defined queue (else -EOPNOTSUPP): under the lock, takes the task out if it is queued, calls
 * change(), and puts it back. Returns whether it was queued. */
int executor_requeue(Executor *executor, ExecutorTask *task, void (*change)(ExecutorTask *task, void *arg),
                     void *arg);

/* Reservations: work that is accepted now and can run only later */

enum {
    /* The task gets a worker now, past the maximum and a pause. If no thread can be started it is queued. */
    EXECUTOR_PUBLISH_AT_ONCE = 1 << 0,
};

/* A reservation takes no capacity and delays TERMINATED, also in STOP. -ESHUTDOWN from STOP on. */
int executor_reserve(Executor *executor);

/* Uses up a reservation, whatever it returns. Places the task past capacity and policy, also in SHUTDOWN,
 * and grows the pool by the usual rules. -ESHUTDOWN in STOP, and the task is the caller's again; -EINVAL if
 * there is no reservation or no run, or a flag is unknown. */
int executor_publish(Executor *executor, ExecutorTask *task, unsigned flags);

void executor_unreserve(Executor *executor);

/* Futures */

/* As executor_execute(), with a future for the result. The caller frees it; it may outlive the pool. If the
 * work is discarded, displaced or handed back, the future is cancelled. */
int executor_submit(Executor *executor, ExecutorCallable callable, void *arg, ExecutorFuture **ret_future);

/* Waits for the result; ret_result may be NULL, and a timeout of 0 does not block. -ETIMEDOUT, -ECANCELED,
 * -EINTR. After -ETIMEDOUT and -EINTR the callable may still use its argument. */
int executor_future_wait(ExecutorFuture *future, uint64_t timeout_usec, void **ret_result);

/* 1 if the callable will never run, and its argument is the caller's again. 0 if it is too late: one that is
 * running is interrupted if interrupt is set, and still delivers its result. */
int executor_future_cancel(ExecutorFuture *future, bool interrupt);

/* Releases the future, without cancelling its work, and returns NULL. Accepts NULL. */
ExecutorFuture *executor_future_free(ExecutorFuture *future);

/* A cancelled future keeps its position in the queue until a worker reaches it. This drops them all now, and
 * returns how many there were. */
size_t executor_purge(Executor *executor);

/* Configuration and monitoring */

/* Applies all the tunable members at once; -EINVAL changes nothing. Given a result of executor_get_config(),
 * it refuses a change to any fixed member. Of any other config it reads only the tunable members, where a
 * NULL on_reject keeps the present one, and it refuses a new on_reject that comes with other userdata. A
 * replaced on_reject may still be called for work that was rejected before. */
static inline int executor_configure(Executor *executor, const ExecutorConfig *config) {
    return executor_configure_sized(executor, config, executor_get_layout());
}

/* thread_name points into the pool. */
static inline void executor_get_config(Executor *executor, ExecutorConfig *ret_config) {
    executor_get_config_sized(executor, ret_config, executor_get_layout());
}

/* One consistent snapshot with a user-defined queue, or when the pool is quiescent. */
static inline void executor_get_stats(Executor *executor, ExecutorStats *ret_stats) {
    executor_get_stats_sized(executor, ret_stats, executor_get_layout());
}

/* While paused nothing starts: tasks queue up to the capacity, then meet the policy. Only a RUNNING pool
 * can be paused. */
void executor_pause(Executor *executor);
void executor_resume(Executor *executor);

/* Returns how many workers it started. */
int executor_prestart_core_threads(Executor *executor);

/* Replaces each present worker with a new thread, one at a time and between tasks; the pool keeps its size.
 * A replacement starts after on_worker_exit has returned. */
void executor_renew_workers(Executor *executor);

/* Tries again to start threads that the queue needs but that could not be created; -ENOMEM if that fails
 * again. Submitting, reconfiguring and awaiting termination try again too. */
int executor_ensure_workers(Executor *executor);

/* For tasks and hooks, about the worker that they run on */

/* What on_worker_start returned; NULL on any other thread. */
void *executor_worker_data(void);

/* The lowest number from 0 that no other live worker had when this one started; UINT_MAX on any other
 * thread. */
unsigned executor_worker_slot(void);

/* Whether executor_shutdown_now() or executor_future_cancel() has asked this task to end. */
bool executor_interrupted(void);

/* A descriptor that is readable once the task is interrupted, to poll() beside what the task waits for. It
 * is the pool's: do not read or close it. -ESRCH on any other thread; the errors of eventfd(). */
int executor_interrupt_fd(void);

/* Sleeps, on any thread. -EINTR if the task is interrupted. */
int executor_sleep(uint64_t usec);

#ifdef __cplusplus
}
#endif
