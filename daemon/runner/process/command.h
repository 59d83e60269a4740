/* Starting a job's command. */
#pragma once

#include "runner/protocol/job.h"
#include "runner/protocol/result.h"

/* Why the command could not be started. The child fills it in before it exits, so it must be in a shared
 * mapping: vfork() is allowed to be fork(). */
typedef struct StartFailure {
    int exit_code; /* 0 for no failure */
    char message[sizeof((RunnerResult){}.error)];
} StartFailure;

/* Fills in a failure to do `action` to `subject`. */
void start_failure_set(StartFailure *failure, const char *action, const char *subject, int error);

/* Returns the child's pid or a negative errno. The job's descriptors must all be above 3. */
pid_t command_spawn(const RunnerJob *job, StartFailure *failure);
