/* A job's standard input, where that is not the plain descriptor fds[0]: a relay from its input spool, or an
 * unreadable socket if the submitter's input was not stored. */
#pragma once

#include "basic/input-relay.h"
#include "runner/protocol/job.h"
#include "runner/protocol/result.h"

typedef struct JobInput {
    InputRelay relay;   /* the caller polls it */
    int unreadable_fd;  /* -1 unless the job's input_mode applies */
    Buffer environment; /* replaces the job's, if SHLVL had to be raised */
} JobInput;

/* May point the job's fds[0] and environment at what `input` owns. Returns 0 or a negative errno. Call
 * job_input_finish() in both cases. */
int job_input_open(JobInput *input, RunnerJob *job);

/* Records input failures in `result`, and releases everything. */
void job_input_finish(JobInput *input, const RunnerJob *job, RunnerResult *result);
