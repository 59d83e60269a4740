/* The result of a job, as the runner reports it and the store keeps it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "contract/names.h"
#include "contract/task-state.h"

enum {
    STREAM_OUTPUT,
    STREAM_ERROR,
    STREAM_COUNT
};

/* The buffer size for a description of the processes that a job waits for after its command has exited. */
#define REMAINING_PROCESSES_MAX 256

typedef struct RunnerOutput {
    uint64_t size;    /* after the limit was applied */
    uint64_t omitted; /* the bytes that the limit removed */
    bool in_file;     /* else all of it is in `data`, and no file was written */
    char data[INLINE_OUTPUT_MAX];
} RunnerOutput;

typedef struct RunnerResult {
    /* CAUSE_NONE, NOT_STARTED, TIMEOUT, OUTPUT, INPUT, VANISHED, STOP (the runner received SIGTERM), or the
     * cause of a runner_terminate() that arrived before the command exited. */
    TaskCause cause;
    int exit_code; /* -1 if none; 126 or 127 with CAUSE_NOT_STARTED */
    int signal;
    char error[256];      /* the details of a failure, or empty; any bytes, NUL-terminated */
    uint64_t finish_time; /* CLOCK_REALTIME */
    uint64_t run_usec;
    uint64_t cpu_usec;
    uint64_t memory_peak;
    uint64_t omitted_output_bytes;     /* of both streams */
    uint32_t terminated_process_count; /* still running when the job ended by itself, and so terminated */
    bool input_is_lost;                /* the input spool lacks some of what the command consumed */
    RunnerOutput output[STREAM_COUNT];
} RunnerResult;
