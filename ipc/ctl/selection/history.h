/* Reports the deletion of selected tasks by `clean` or the history limits. */
#pragma once

#include "executor-client.h"
#include "tasks.h"

/* Sets `counts`, by state, to the number of deleted tasks that match `selection`; all 0 if it has ids. Call
 * it after listing the existing tasks. Returns a status. */
int history_count_deleted(ExecutorClient *client, const Selection *selection,
                          uint64_t counts[static EXECUTOR_TASK_STATE_COUNT]);

/* Prints a message and returns true if any of `counts` is nonzero. */
bool history_print_deleted(const uint64_t counts[static EXECUTOR_TASK_STATE_COUNT]);

/* Counts and prints the deleted tasks. Returns `label_status` if there are any and `selection` has a label.
 * Without a label it only prints, because an executor's history is expected to be partial. */
int history_report_deleted(ExecutorClient *client, const Selection *selection, int label_status);
