/* Deletes finished tasks on a client's request. Loop thread only. */
#pragma once

#include "base/completion.h"
#include "history.h"
#include "store/task-query.h"

/* Takes ownership of `filter`. *ret_count is set before the completion. A filter with no more than an
 * executor, a label and an owner also resets the counts of deleted tasks. */
int history_clean(HistoryService *service, TaskFilter *filter, uint64_t *ret_count, Completion completion,
                  Error *error);
