/* Runs one attempt on the calling pool thread: a command, a request to a warm worker, or the wait for an
 * adopted command. */
#pragma once

#include "attempt.h"

/* Receives the attempt with its result, on the pool thread. `end_cause` is why the task was asked to end, or
 * CAUSE_NONE. The callback owns `attempt` and its task from then on. */
typedef void AttemptCallback(Attempt *attempt, TaskCause end_cause);

/* `attempt` is zero-initialized memory of the caller. `on_finished` is called exactly once, before the
 * thread's runner and worker are made ready for the next task. */
void attempt_run(Attempt *attempt, Task *task, AttemptCallback *on_finished);

/* The same on the loop thread, for an adopted attempt whose `result` is known already. */
void attempt_finish_adopted(Attempt *attempt, Task *task, const RunnerResult *result,
                            AttemptCallback *on_finished);

/* Call the first in the change that stores the attempt's end, and the second once that has committed. */
int attempt_store_start(const Attempt *attempt, Db *db);
void attempt_release_journal_cell(const Attempt *attempt);
