/* One round of an admission: creates as many of a submission's tasks as the executor accepts, and stores them
 * in one change. Loop thread only.
 *
 * A round reserves a position in the store's order, offers its tasks to the executor, and commits their
 * insertion at that position. So the executor decides on the pool's actual state, and a pool thread that
 * takes a task at once marks it as running in the same flush. No task starts and no client gets an id before
 * that flush. If the store rejects the change, the round's tasks are withdrawn, and the tasks that they
 * displaced are queued again. */
#pragma once

#include "core/task.h"
#include "dependency-set.h"
#include "submission.h"

/* Accumulates over all rounds. */
typedef struct AdmissionResult {
    Buffer ids;  /* of uint64_t: the admitted tasks. It must have capacity for all commands. */
    Task *call;  /* instead of `ids`, for a call */
    Error error; /* why the remaining commands were rejected */
} AdmissionResult;

typedef struct AdmissionRound AdmissionRound;
struct AdmissionRound {
    /* Set by the owner, which zeroes the other fields. */
    Submission *submission;
    Pool *pool;
    DependencyIndex *dependencies;
    AdmissionResult *result;
    void (*on_committed)(AdmissionRound *round); /* also after the store's rejection; may free `round` */

    bool is_committing;
    StoreChange change;
    NewTasks tasks;
    PendingRetry pending_retry;
    char user[ACCOUNT_NAME_MAX]; /* a copy for the store's writer thread */
    TaskList displaced;          /* by the rejection policy */
};

/* Whether commands remain, and there has been no error. */
bool admission_round_has_remaining(const AdmissionRound *round);

/* Admits the next commands. Without `may_queue`, it admits only tasks that go to a wait group. If
 * `is_committing` is true afterwards, `on_committed` follows, and the next round must wait for it. */
void admission_round_run(AdmissionRound *round, bool may_queue);

/* Sets result->error to "The executor is full (...); `hint`." */
int admission_round_reject_as_full(AdmissionRound *round, ErrorKind kind, const char *hint);
