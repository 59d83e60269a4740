/* One attempt of a task on a pool thread, and how the loop thread cancels or signals it. attempt-run.h runs
 * it. */
#pragma once

#include "core/task.h"

/* What the start journal holds of an attempt. Written by attempt-run.c. */
typedef struct JournaledStart {
    JobStart job;
    uint32_t cell;         /* 0 for none */
    bool is_marked;        /* it started on a start mark, and `change` tells the store later */
    atomic_bool has_ended; /* so `change` is needless: the result follows it */
    StoreChange change;
} JournaledStart;

struct Attempt {
    /* Constant between attempt_begin() and attempt_end(). */
    Task *task;
    EffectiveSettings *effective;
    uint32_t worker_generation;
    uint64_t queue_wait_usec;

    /* Under Pool.lock. */
    LIST_ENTRY(Attempt) link;
    Runner *runner; /* while there is a process to signal */
    uint64_t job_id;
    bool was_signalled;
    int pending_signal; /* from a Kill that arrived before attempt_attach() */

    /* The result, which the pool thread fills in. */
    uint32_t number;
    uint32_t slot_number;   /* of a command; 0 while it has none */
    bool is_marked_running; /* in the store, or by a change that is submitted */
    bool has_run;           /* or may have; then `result` is valid */
    bool may_retry;
    bool is_orphaned_run; /* an adopted Run, whose descriptors are lost */
    bool may_have_halt_group;
    JournaledStart start;
    Buffer reply;
    Error error; /* ERROR_NONE unless there are details beyond result.cause */
    RunnerResult result;
};

/* A pool's attempts in progress. Under Pool.lock. */
typedef LIST_HEAD(AttemptList, Attempt) AttemptList;

void attempt_list_init(AttemptList *list, Pool *pool);

/* For the pool thread. */

/* Registers the zero-initialized `attempt` as the current one of `task`. */
void attempt_begin(Attempt *attempt, Task *task);

/* Unregisters it, and releases its slot number. Returns as attempt_get_end_cause(). */
TaskCause attempt_end(Attempt *attempt);

/* Returns why the task was asked to end, or CAUSE_NONE. */
TaskCause attempt_get_end_cause(Attempt *attempt);

/* Between these calls, a cancellation or a signal reaches job `job_id`. attempt_detach() returns whether one
 * did. */
void attempt_attach(Attempt *attempt, Runner *runner, uint64_t job_id);
bool attempt_detach(Attempt *attempt);

/* Sleeps before a pool thread repeats a step that lacked memory, processes or disk space. That is not a
 * failure of the task. */
void attempt_wait_for_resources(void);

/* For the loop thread. */

/* Asks a task that a pool thread has, or is about to take, to end. The first `cause` wins. */
void attempt_cancel(Task *task, TaskCause cause);

/* Forwards pool->end_cause to all running jobs. */
void attempts_cancel_all(Pool *pool);

/* -ESRCH unless a pool thread has the task. */
int attempt_kill(Task *task, int signal);
