/* Edit. A queued task is out of its queue while the change takes its position in the commit order, so an
 * attempt reads either all of the old row or all of the new one. Loop thread only. */
#pragma once

#include "base/completion.h"
#include "core/registry.h"
#include "scheduler/submission.h"
#include "store/task-row.h"

/* Sets Busy, for a task that has started or finished. */
int task_reject_as_started(Registry *registry, uint64_t id, Error *error);

/* As task_read(); Busy if the row shows that the task has started. */
int task_read_unstarted(Registry *registry, uint64_t id, TaskRow *ret, Error *error);

/* Takes the command and `spec` out of `changes`. `completion` is invoked once they are committed. */
int task_edit(Registry *registry, uint64_t id, Submission *changes, Completion completion, Error *error);
