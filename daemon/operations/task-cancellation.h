/* Cancel and CancelTasks. `completion` is invoked once the cancellations are committed. Loop thread only. */
#pragma once

#include "base/completion.h"
#include "core/registry.h"
#include "store/task-query.h"

int tasks_cancel_by_id(Registry *registry, uint64_t id, TaskCause cause, Completion completion, Error *error);

typedef enum CancelScope {
    CANCEL_ALL,
    CANCEL_PENDING_ITEMS, /* only the items of parts that have no task */
} CancelScope;

/* Takes ownership of `filter`. *count is set before the completion. */
int tasks_cancel_matching(Registry *registry, TaskFilter *filter, CancelScope scope, uint64_t *count,
                          Completion completion, Error *error);
