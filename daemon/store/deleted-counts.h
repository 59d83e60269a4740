/* Counts of deleted tasks by executor, label, owner and state, so that deleting a task does not hide its
 * result. A task that was retried is not counted, since its retry represents it. These are the plain tasks;
 * the tasks of a part's items are in part-outcomes.h. */
#pragma once

#include "task-filter.h"

/* Adds a finished task that is about to be deleted. */
int store_count_deletion(Db *db, uint64_t id);

/* Drops the least useful counts of any owner who has too many. */
int store_limit_deleted_counts(Db *db);

/* Of a filter, these calls use the executor, `orphans`, the label, the owner and the states. The first also
 * counts the finished items that have no task. */
int store_count_deleted_tasks(Db *db, const TaskFilter *filter, uint64_t counts[static TASK_STATE_COUNT]);

/* Sets *ret to the earliest finish time, on the history clock, that is at least `cutoff`; else to UINT64_MAX.
 */
int store_find_oldest_count(Db *db, const TaskFilter *filter, uint64_t cutoff, uint64_t *ret);

/* Borrowed for the call. */
typedef struct CountKey {
    const char *executor;
    const char *label; /* "" for none */
    uid_t owner;
    TaskState state;
} CountKey;

/* Returns 0 for the next count, more to stop, or a negative errno. It may delete the count that it is given.
 */
typedef int CountHandler(const CountKey *key, void *userdata);

/* Visits the counts whose owner has no task left with that label in that executor. */
int store_visit_counts_without_tasks(Db *db, const TaskFilter *filter, CountHandler *handler, void *userdata);

/* Visits the counts of tasks that finished before `cutoff`, unless their label still has a task anywhere. */
int store_visit_expired_counts(Db *db, const TaskFilter *filter, uint64_t cutoff, CountHandler *handler,
                               void *userdata);

int store_delete_count(Db *db, const CountKey *key);
int store_delete_label_counts(Db *db, uid_t owner, const char *label);
