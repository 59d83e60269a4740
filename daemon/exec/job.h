/* Builds the RunnerJob from a task's options and its executor's settings. For pool threads. */
#pragma once

#include "core/task.h"
#include "users/identity.h"

/* These return 0, -ENOMEM for a transient resource exhaustion, or another negative errno with `error` set.
 * `job` borrows from the arguments; free it with job_clear(). */
int job_prepare_command(const Task *task, const EffectiveSettings *effective, const StoredJob *stored,
                        uint32_t slot_number, RunnerJob *job, Error *error);
int job_prepare_worker(const Pool *pool, const EffectiveSettings *effective, uint32_t slot_number,
                       RunnerJob *job, Error *error);
void job_clear(RunnerJob *job);

/* These return the task's limit, else the executor's, which in the system service is a maximum for all users
 * but root. `default_usec` applies if neither sets a timeout. */
uint64_t job_get_timeout(const Task *task, const EffectiveSettings *effective, uint64_t task_usec,
                         uint64_t default_usec);
uint64_t job_get_output_limit(const Task *task, const EffectiveSettings *effective, const TaskSpec *spec);
