/* One job, from its spawn until the last of its processes has been reaped. */
#pragma once

#include "command.h"

/* The state that persists between jobs. */
typedef struct Supervisor {
    int signal_fd; /* non-blocking, for SIGCHLD, SIGTERM and RUNNER_REQUEST_SIGNAL */
    StartFailure *failure;
    bool must_exit; /* it got SIGTERM, or has children that it may not kill */
} Supervisor;

/* Runs `job`, unless `supervisor->failure` is already set, and closes its descriptors. */
void supervisor_run_job(Supervisor *supervisor, RunnerJob *job, uint8_t serial, RunnerResult *ret);

/* Replaces the entry in the runner's record with an encoded one. Returns 0 or a negative errno. */
int supervisor_write_record(const char *entry, size_t size);
