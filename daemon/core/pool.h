/* A named executor: a libexecutor thread pool with its settings and its run state. It is called Pool because
 * Executor is the library's type. Loop thread only, except for the fields under `lock`. */
#pragma once

#include <pthread.h>

#include "config/pool-config.h"
#include "contract/names.h"
#include "executor.h"
#include "registry.h"

#define POOLS_MAX 10000

/* The per-pool state of other modules. Each type is defined and written by one module, whose init function
 * sets the pointer. operations/pool-factory.c allocates them all in one block with the Pool. */
typedef struct PoolComponents {
    struct PoolMonitor *monitor;                  /* core/pool-status.h */
    struct History *history;                      /* history/history.h */
    struct AttemptList *attempts;                 /* exec/attempt.h */
    struct SlotNumbers *slot_numbers;             /* exec/slot-numbers.h */
    struct StartMarks *start_marks;               /* exec/start-marks.h */
    struct WorkerStarts *worker_starts;           /* exec/worker-starts.h */
    struct WorkerSet *workers;                    /* exec/worker.h */
    struct TaskQueue *queue;                      /* scheduler/task-queue.h */
    struct WaitGroupList *wait_groups;            /* scheduler/wait-group.h */
    struct Reservations *reservations;            /* scheduler/reservations.h */
    struct AdmissionQueue *admissions;            /* scheduler/admission.h */
    struct Metrics *metrics;                      /* operations/metrics.h */
    struct WorkerCheckQueue *worker_checks;       /* operations/worker-check.h */
    struct PoolTermination *termination;          /* operations/run-state.h */
    struct SettingsUpdateQueue *settings_updates; /* operations/settings-update.h */
} PoolComponents;

/* Written by task.c. */
typedef struct PoolTasks {
    size_t unfinished_count;
    void *by_unique_key; /* a tsearch() tree */
} PoolTasks;

struct Pool {
    RB_ENTRY(Pool) by_name;
    Registry *registry;
    const Context *context;
    char name[NAME_BYTES_MAX + 1];
    unsigned reference_count;
    bool listed; /* visible to clients: its creation is committed, and it is not being removed */
    PoolConfig config;
    PoolComponents components;

    Executor *executor;
    StoredRunState run_state; /* as requested */
    bool paused;
    bool is_drained; /* `executor` has terminated */

    PoolTasks tasks;
    LIST_HEAD(, Part) feeding_parts; /* that have items without tasks; written by scheduler/feeder.c */
    bool has_blocked_submissions;
    Waiters idle_waiters, termination_waiters;

    StoreChange deletion;
    LoopEvent destroy_event;
    void (*on_destroy)(Pool *pool);

    /* Guards all that the loop thread shares with pool threads: the two fields below, Task.end_cause,
     * Task.attempt, and the fields of `components` that are marked so. Only the loop thread writes these two,
     * so it reads them without the lock. Never call `executor` with the lock held. */
    pthread_mutex_t lock;
    EffectiveSettings *effective;
    TaskCause end_cause; /* why all its tasks must end: CAUSE_SHUTDOWN, CAUSE_STOP or CAUSE_NONE */
};

RB_PROTOTYPE(PoolTree, Pool, by_name, pool_compare)

/* In the order of their names. The body of the _SAFE form may retire `pool`. */
#define POOL_FOREACH(pool, registry) RB_FOREACH(pool, PoolTree, &(registry)->pools.by_name)
#define POOL_FOREACH_SAFE(pool, registry, next)                                                              \
    RB_FOREACH_SAFE(pool, PoolTree, &(registry)->pools.by_name, next)

/* Returns the pool with this name, listed or not, or NULL. */
Pool *pool_lookup(Registry *registry, const char *name);

/* NoSuchExecutor unless the pool is listed. */
int pool_find(Registry *registry, const char *name, Pool **ret, Error *error);

/* Fails if `name` is invalid or in use, or if there are POOLS_MAX pools. */
int pool_check_new_name(Registry *registry, const char *name, Error *error);

/* Registers an unlisted pool without an executor; `registry` holds its reference. The caller initializes
 * `config` and `components`. After the last pool_unref(), `on_destroy` must clear those and free the memory.
 */
void pool_init(Pool *pool, Registry *registry, const char *name, void (*on_destroy)(Pool *pool));

Pool *pool_ref(Pool *pool);
Pool *pool_unref(Pool *pool);

void pool_set_listed(Pool *pool, bool listed);

/* Removes an idle pool from the registry and the store. Its finished tasks stay. */
void pool_retire(Pool *pool);

/* Replaces a terminated or missing executor. The pool counts as open, and holds a reference to itself, until
 * pool_close(). */
void pool_set_executor(Pool *pool, Executor *executor);
void pool_mark_drained(Pool *pool);
void pool_close(Pool *pool);

/* These only record the value. */
void pool_set_run_state(Pool *pool, StoredRunState run_state, bool paused);
void pool_set_end_cause(Pool *pool, TaskCause cause);
void pool_set_blocked(Pool *pool, bool has_blocked_submissions);

/* Requires pool->lock. Takes the reference `effective`, and returns the previous one. */
EffectiveSettings *pool_exchange_settings_locked(Pool *pool, EffectiveSettings *effective);

/* From now on no pool opens or accepts tasks. */
void pools_mark_stopping(Registry *registry);

/* ShutDown if the service is stopping. pool_check_running() also fails if `pool` is shut down. */
int pools_check_not_stopping(const Registry *registry, Error *error);
int pool_check_running(const Pool *pool, Error *error);

/* Whether it has an unfinished task, or an item that will get one. */
static inline bool pool_has_work(const Pool *pool) {
    return pool->tasks.unfinished_count > 0 || !LIST_EMPTY(&pool->feeding_parts);
}

bool pool_is_idle(const Pool *pool);
bool pool_is_ephemeral(const Pool *pool);

/* True only after every task's final state is visible to clients. */
bool pool_is_terminated(const Pool *pool);
