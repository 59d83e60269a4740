/* A dequeued task's path: exec/attempt-run.h runs an attempt, retry-policy.h selects the next state, the
 * store commits it, and the loop thread then finishes the task or schedules its retry. task_finish() passes
 * the result up to the bus layer through the task's waiters and core/events.h. */
#pragma once

#include "core/task.h"

/* The value for TaskParameters.run. Runs on a pool thread. */
void dispatch_run_task(ExecutorTask *work);

/* Gives a recovered task, whose extension->adopted is filled in, a pool thread, past the pool's size and
 * pause. Returns 0 or a negative errno. Loop thread only. */
int dispatch_adopt_task(Task *task);

/* The same for a task whose adopted attempt has ended with `result`. It needs no thread. */
int dispatch_finish_adopted_task(Task *task, const RunnerResult *result);

/* Ends `task` in any location; the first `cause` wins. It finishes later, never within this call. Loop thread
 * only. */
void task_cancel(Task *task, TaskCause cause);
