/* Writes log lines to standard error, without blocking for long if it has no reader. */
#pragma once

#include <sys/types.h>

#include "runner/protocol/result.h"

/* Longer lines are split, so that an escaped line fits in PIPE_BUF. */
#define LOG_LINE_MAX 900

/* Writes "NAME: text" with both parts escaped. Returns the bytes written, or 0 if it would block. */
size_t log_line(const char *name, const char *text, size_t size);

/* A warm worker's output: logged at a bounded rate, with its last bytes kept in `tail`. */
typedef struct WorkerLog {
    const char *name;
    RunnerOutput *tail;

    char line[LOG_LINE_MAX];
    size_t line_size;

    uint64_t dropped_size;
} WorkerLog;

void worker_log_append(WorkerLog *log, const char *data, size_t size);

/* When worker_log_flush() has to report `dropped_size`, or USEC_INFINITY. */
uint64_t worker_log_get_deadline(const WorkerLog *log);
void worker_log_flush(WorkerLog *log);

/* Logs an unterminated last line, and `dropped_size`. */
void worker_log_finish(WorkerLog *log);
