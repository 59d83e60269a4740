/* Decides a task's next state from the result of an attempt. It has no side effects. */
#pragma once

#include "exec/attempt.h"

/* Returns a final state, TASK_WAITING for a retry after a backoff, or TASK_QUEUED if the attempt never
 * started. `end_cause` is why the task was asked to end, or CAUSE_NONE. */
TaskState retry_policy_get_next_state(const Attempt *attempt, TaskCause end_cause);
