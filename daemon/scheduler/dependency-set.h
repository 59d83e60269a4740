/* The tasks that a submission waits for, each followed to its latest retry. Loop thread only.
 *
 * The retries of a submission's tasks arrive individually, each with its own wait group, and share one set.
 * So n tasks with m dependencies cost n + m, not n * m. */
#pragma once

#include "core/task.h"
#include "users/account.h"

typedef struct DependencySet DependencySet;

/* A retry that is admitted but not yet committed. Embedded in its admission round. */
typedef struct PendingRetry {
    RB_ENTRY(PendingRetry) link;
    uint64_t old_id, new_id;
} PendingRetry;

/* Set `registry`, and zero the other fields. */
typedef struct DependencyIndex {
    Registry *registry;
    RB_HEAD(DependencySetTree, DependencySet) sets; /* stored, in use, and not failed */
    RB_HEAD(PendingRetryTree, PendingRetry) pending_retries;
    uint64_t last_failed_set_id, last_failed_id; /* checked first when that set is loaded again */
} DependencyIndex;

/* A second pending retry of the same task is ignored, since the store will refuse it. */
void dependency_index_add_retry(DependencyIndex *index, PendingRetry *retry);
void dependency_index_remove_retry(DependencyIndex *index, PendingRetry *retry);

typedef struct DependencySpec {
    uint64_t stored_set_id; /* or 0 */
    const uint64_t *after;  /* encoded; with these, the result is a new set named `new_set_id` */
    size_t after_count;
    uint64_t new_set_id;
    Account *account; /* charged for the memory, if not NULL */
} DependencySpec;

/* *ret is a reference, or NULL if `spec` names no dependencies. NoSuchTask for a task in `after`. */
int dependency_set_open(DependencyIndex *index, const DependencySpec *spec, DependencySet **ret,
                        Error *error);
DependencySet *dependency_set_ref(DependencySet *set);
DependencySet *dependency_set_unref(DependencySet *set);
DEFINE_CLEANUP(DependencySet *, dependency_set_unref)

/* Call it once the insertion of a new set has been handed to the store. */
void dependency_set_mark_stored(DependencySet *set);

typedef struct DependencyStatus {
    FailedDependency failed;
    size_t pending_count;
    uint64_t first_pending_id;
} DependencyStatus;

/* NULL is the empty set. */
DependencyStatus dependency_set_get_status(const DependencySet *set);

/* Embedded in the waiting object. Watchers are called once, in registration order, when a condition of the
 * set can no longer hold, or all hold. */
typedef struct DependencyWatcher DependencyWatcher;
struct DependencyWatcher {
    TAILQ_ENTRY(DependencyWatcher) link;
    void (*on_resolved)(DependencyWatcher *watcher);
    bool is_watching;
};

void dependency_set_watch(DependencySet *set, DependencyWatcher *watcher);
void dependency_set_unwatch(DependencySet *set, DependencyWatcher *watcher);
