/* Hold, Release, HoldTasks and ReleaseTasks. `completion` is invoked once the changes are committed. Loop
 * thread only. */
#pragma once

#include "base/completion.h"
#include "core/registry.h"
#include "store/task-filter.h"

/* Holding is Busy for a task that has started. Releasing a task that is not held does nothing. */
int task_set_held(Registry *registry, uint64_t id, bool is_held, Completion completion, Error *error);

/* Skips the tasks that have started. Takes ownership of `filter`. Adds the changed tasks to *count. */
int tasks_set_held_matching(Registry *registry, TaskFilter *filter, bool is_held, uint64_t *count,
                            Completion completion, Error *error);
