/* Formats task states and results for display. */
#pragma once

#include "executor-client.h"

/* "3 running, 12 queued, 1 failed", or "none". The caller frees it. */
char *format_state_counts(const uint64_t counts[static EXECUTOR_TASK_STATE_COUNT]);

/* The sum over `states`, a set of EXECUTOR_TASKS_IN(). */
uint64_t sum_state_counts(const uint64_t counts[static EXECUTOR_TASK_STATE_COUNT], unsigned states);

/* "2 processes that outlived the command were terminated". The caller frees it. */
char *format_terminated_processes(const ExecutorTaskInfo *task);

/* How a finished task ended: "exit status 2", "signal SIGSEGV", or its error. The caller frees it. */
char *format_task_result(const ExecutorTaskInfo *task);

/* Whether the task's output contains its `error`: like a shell, the runner prints why it cannot execute a
 * command. */
bool task_has_error_in_output(const ExecutorTaskInfo *task);

/* Prints the result of an unsuccessful task to standard error. */
void print_task_result(const ExecutorTaskInfo *task);

/* Returns the duration of the current or last attempt; 0 if the task never started. */
uint64_t task_get_run_usec(const ExecutorTaskInfo *task);
