/* Inserts the rows of submitted and retried tasks. */
#pragma once

#include "db.h"
#include "task-spec.h"

#define CALLER_UNKNOWN 1

/* The items of a part that one task runs. */
typedef struct ItemRange {
    uint64_t first, count;
    uint64_t sequence_number; /* of the command, for {#} */
} ItemRange;

/* Tasks of one submission, with consecutive ids. */
typedef struct NewTasks {
    const char *executor;
    const char *user;
    uid_t owner;
    pid_t caller; /* of a Run; else 0 */
    const TaskSpec *spec;

    uint64_t first_id;
    size_t count;
    const Commands *commands;
    size_t first_command;
    uint64_t part_id;        /* or 0 */
    const ItemRange *ranges; /* with `part_id`: one for each task */

    /* With a hold, a delay or a dependency set, the tasks form the wait group with the id `first_id`. */
    bool is_held;
    uint64_t delay_usec;
    uint64_t stored_set_id;
    const uint64_t *after; /* if any, they form a new set together with the tasks of `stored_set_id` */
    size_t after_count;
} NewTasks;

/* What `after_count` dependencies add to the stored bytes of the first task. */
static inline uint32_t store_get_dependency_bytes(size_t after_count) {
    return (uint32_t)(after_count * sizeof(uint64_t));
}

/* Returns 0, and stores nothing, if a task in `after` has been deleted. */
int store_insert_tasks(Db *db, const NewTasks *tasks);

/* Copies the finished task `old_id` as `copy->first_id`. What `copy->spec` gives replaces the stored values,
 * and its environment is added to the stored one. `given_options` is of SubmissionOption. Returns 0, and
 * stores nothing, if the task has been retried already, or it or a task in `after` has been deleted. */
int store_insert_retry(Db *db, uint64_t old_id, const NewTasks *copy, unsigned given_options);

/* Marks `old_id` as retried by `new_id`. The references to its blobs must have been moved or released. */
int store_mark_task_retried(Db *db, uint64_t old_id, uint64_t new_id, uint64_t dependency_set_id);
