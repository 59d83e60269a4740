/* Changes to a task that has not started: holding, releasing, editing, and removing a condition.
 *
 * A held row is waiting. Its wait group id is 0 once it waits for nothing else. */
#pragma once

#include "task-filter.h"
#include "task-spec.h"

/* Appends the uint64_t ids of the matching tasks that could be held or, without `is_held`, released. They are
 * in the order in which they would start. */
int store_find_tasks_to_hold(Db *db, const TaskFilter *filter, bool is_held, Buffer *ids);

int store_set_held(Db *db, uint64_t id, bool is_held);

/* For the tasks of a wait group, whose ids are from `wait_group_id` to `last_id`, and for their part. */
int store_remove_after_label(Db *db, uint64_t wait_group_id, uint64_t last_id);

typedef struct TaskEdit {
    uint64_t id;
    Buffer argv;            /* empty to keep the command */
    TaskSpec spec;          /* its environment is added to the stored one */
    unsigned given_options; /* of SubmissionOption */
    uint32_t added_bytes;
} TaskEdit;

/* Returns 1, or 0 with nothing changed if the task has started or finished. */
int store_edit_task(Db *db, const TaskEdit *edit);
