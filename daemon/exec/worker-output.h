/* The pipe for a warm worker's diagnostics. Its runner reads it; the daemon tracks only positions, so that it
 * quotes the output of one request alone. */
#pragma once

#include "runner/handle/runner.h"
#include "runner/protocol/output-counter.h"

typedef struct WorkerOutput {
    int pipe_fd; /* the write end */
    OutputCounter *counter;
    uint64_t request_position; /* where the current request's output starts */
} WorkerOutput;

/* Gives the job the pipe as its standard error, and as its standard output unless it has one. The caller
 * closes the job's descriptors and `output`, also on failure. Returns 0 or a negative errno. */
int worker_output_open(WorkerOutput *output, RunnerJob *job);
void worker_output_close(WorkerOutput *output);

void worker_output_begin_request(WorkerOutput *output);

/* Removes from the tail of an ended worker's output what it printed before the current request. */
void worker_output_trim_tail(WorkerOutput *output, RunnerOutput *tail);
