/* An unfinished task. There may be millions, so it holds only what scheduling needs: the command is in the
 * store, and a finished task is only a row. A call to a warm worker is a task that is not stored.
 *
 * Loop thread only; a pool thread reads the task that it runs. */
#pragma once

#include "pool.h"
#include "run-fds.h"
#include "store/tasks.h"

typedef struct Attempt Attempt;
typedef struct WaitGroup WaitGroup;

/* With this many calls queued, the workers stay busy while the loop sleeps and replies accumulate. */
#define CALL_BACKLOG 32

/* Lets each attempt of a Run read standard input from the same offset. Written by exec/run-descriptors.c, on
 * the pool thread. */
typedef struct RunInput {
    bool is_examined;
    off_t start_offset; /* of a file; negative for other types */
    bool has_spool;     /* for a pipe or socket */
    int spool_fd;
} RunInput;

/* An attempt that a previous daemon started. Recovery sets it, and the pool thread consumes it. */
typedef struct AdoptedAttempt {
    atomic_bool is_pending;
    bool may_retry;
    bool is_attached; /* submitted by Run */
    uint32_t number;
    uint32_t slot_number;
    uint64_t runner_id; /* 0 for a request to a warm worker */
} AdoptedAttempt;

/* Optional fields, allocated only for a Run, a call, an adopted attempt, a part's task or a task with a
 * UniqueKey. */
typedef struct TaskExtension {
    char *unique_key;
    Part *part; /* that made the task */
    uint32_t item_count;
    bool is_suspended; /* it is held only because its part is suspended, which is not stored */
    RunFds fds;
    RunInput input;
    AdoptedAttempt adopted;

    uint64_t call_serial; /* 0 for a stored task */
    Buffer request;
    uint64_t timeout_usec;
} TaskExtension;

typedef enum TaskLocation {
    LOCATION_POOL,       /* in the queue or on a pool thread, or about to be */
    LOCATION_WAIT_GROUP, /* held, or waiting for a delay or for dependencies */
    LOCATION_STORE,      /* dropped: its final state is being committed */
} TaskLocation;

/* The dependency whose condition can no longer hold. */
typedef struct FailedDependency {
    uint64_t id : 62; /* of a task, or 0 */
    uint64_t has_succeeded : 1;
    uint64_t is_label : 1;
} FailedDependency;

struct Task {
    ExecutorTask work;
    RB_ENTRY(Task) by_id;
    union {
        RB_ENTRY(Task) in_queue;
        TAILQ_ENTRY(Task) in_list; /* in a wait group, or displaced by an uncommitted admission round */
        StoreChange drop;
    };
    uint64_t id; /* a call has the id of the next stored task, which orders it in the queue */
    Pool *pool;
    Account *owner;
    TaskExtension *extension;
    Waiters waiters; /* woken with the TaskOutcome */
    union {
        WaitGroup *wait_group;
        Attempt *attempt; /* under Pool.lock */
    };
    union {
        uint64_t enqueue_time; /* on CLOCK_MONOTONIC */
        FailedDependency failed_dependency;
    };
    int32_t priority;
    uint32_t bytes;    /* charged to `owner` */
    uint8_t location;  /* TaskLocation */
    uint8_t end_cause; /* TaskCause; under Pool.lock */
    bool is_request;   /* for a warm worker */
    bool is_queued;    /* under the executor's lock */
    bool is_held;      /* only in LOCATION_WAIT_GROUP; written by scheduler/wait-group.c */
    bool is_followed;  /* a client may have its output file open */
    bool was_rejected; /* the store rejected its insertion, so no client knows its id */
};

typedef TAILQ_HEAD(TaskList, Task) TaskList;

/* Valid only during the callback that receives it. */
struct TaskOutcome {
    TaskState state;
    int code;
    TaskCause cause;
    const char *error; /* or NULL */
    uint64_t output_bytes;
    const Buffer *reply; /* of a call that a worker answered */
};

RB_PROTOTYPE(TaskTree, Task, by_id, task_compare)

static inline Task *task_from_work(ExecutorTask *work) {
    return CONTAINER_OF(work, Task, work);
}

static inline bool task_is_call(const Task *task) {
    return task->extension && task->extension->call_serial;
}

static inline Part *task_get_part(const Task *task) {
    return task->extension ? task->extension->part : NULL;
}

static inline bool task_is_adopted(const Task *task) {
    return task->extension && task->extension->adopted.is_pending;
}

typedef struct TaskParameters {
    void (*run)(ExecutorTask *work); /* called on a pool thread, once per attempt */
    uint64_t id;
    Account *owner;
    int32_t priority;
    uint32_t bytes;
    const char *unique_key;
    Part *part;
    uint32_t item_count;
    bool is_call, is_request;
    bool needs_extension;
    bool is_recovered; /* a previous daemon admitted it, so quotas and `unique_key` cannot reject it */
} TaskParameters;

/* Registers a task that is in no queue. Busy if `unique_key` is in use; LimitsExceeded past a quota. */
int task_new(Pool *pool, const TaskParameters *parameters, Task **ret, Error *error);

/* Frees a task that was not admitted, without an event. */
Task *task_free(Task *task);

/* Returns the unfinished stored task, or NULL. */
Task *task_lookup(Registry *registry, uint64_t id);

/* Records that the ids up to `id` are in use. */
void tasks_set_last_id(Registry *registry, uint64_t id);

/* Returns and clears TaskIndex.expects_call_event. */
bool tasks_take_call_hint(Registry *registry);

/* Charges `bytes` more to the owner, without checking the quota. */
void task_add_stored_bytes(Task *task, uint32_t bytes);

/* Moves the task to LOCATION_WAIT_GROUP, or with NULL back to LOCATION_POOL. */
void task_set_wait_group(Task *task, WaitGroup *group);

/* Finishes a task that is in no queue or wait group, with `cause`, without running it. task_finish() follows
 * after the commit, never within this call. */
void task_drop(Task *task, TaskCause cause);

/* Emits a final state that is committed, wakes `waiters`, and frees the task. */
void task_finish(Task *task, const TaskOutcome *outcome);

/* Returns the message for a cause that has no details, or NULL. */
const char *task_cause_get_message(TaskCause cause);
