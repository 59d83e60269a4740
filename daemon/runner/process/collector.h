/* Reads a job's output pipes into the result, a file or the log. */
#pragma once

#include "log.h"
#include "runner/protocol/job.h"
#include "runner/protocol/output-counter.h"
#include "runner/protocol/output.h"

typedef struct Collector {
    int pipes[STREAM_COUNT];      /* the ends to poll, or -1 */
    int write_ends[STREAM_COUNT]; /* kept open, so that a command's exit causes no POLLHUP wakeup */
    bool is_enlarged[STREAM_COUNT];
    Output outputs[STREAM_COUNT];
    uint64_t buffer_deadline; /* until then, small output stays in memory */
    uint64_t pause_deadline;  /* until then, the pipes are not polled */
    WorkerLog log;            /* receives the output instead, if log.name is set */
    OutputCounter *counter;   /* of a pipe that the daemon made, or NULL */
} Collector;

/* Sets the job's missing standard output and error to pipes of its own, and takes ownership of the job's
 * `worker_output`. Returns 0 or a negative errno. Call collector_finish() in both cases. */
int collector_open(Collector *collector, RunnerJob *job, RunnerResult *result);

/* The pipe of `stream` if it is to be polled at `now`, else -1. */
int collector_get_poll_fd(const Collector *collector, int stream, uint64_t now);

/* Reads once from the pipe of `stream`. */
void collector_read(Collector *collector, int stream, uint64_t now);

/* Flushes buffered output that is due at `now`. Returns the deadline for the next call. */
uint64_t collector_flush_due(Collector *collector, uint64_t now);

/* Drains and closes the pipes. Returns 0, or a negative errno if output was lost. */
int collector_finish(Collector *collector);
