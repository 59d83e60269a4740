/* The system service lists the tasks of all users, but only a task's owner can read or change it. */
#pragma once

#include "basic/buffer.h"
#include "executor-client.h"
#include "tasks.h"

/* Whether `task` belongs to another user, so that its private properties are empty. */
bool task_is_private(const ExecutorTaskInfo *task);

/* Like selection_visit_pages(), but skips other users' tasks unless they are selected by id. */
int selection_visit_own_pages(ExecutorClient *client, const Selection *selection, PageVisitor *visit,
                              void *userdata);

/* Fails if an id belongs to another user, whose task a call with a filter would skip silently. Returns a
 * status. */
int selection_require_own(ExecutorClient *client, const Selection *selection);

/* Appends to `ids` (uint64_t) the tasks that selection_visit_own_pages() visits. Returns a status. */
int selection_collect_ids(ExecutorClient *client, const Selection *selection, Buffer *ids);
