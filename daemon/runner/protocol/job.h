/* A job: one command for a runner to execute, either an attempt of a task or a warm worker. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "basic/buffer.h"
#include "contract/names.h"
#include "contract/process-attributes.h"
#include "contract/task-state.h"
#include "credentials.h"

#define TASK_ID_BITS 48

/* The caller's descriptors 0 to 2, and a warm worker's channel. */
#define RUNNER_JOB_FDS 4

typedef struct RunnerJob {
    uint64_t task_id; /* with `attempt`, identifies the job in the record */
    uint32_t attempt;
    Buffer argv;        /* NUL-terminated strings; argv[0] is searched in the environment's PATH */
    Buffer environment; /* NUL-terminated strings, passed unchanged */
    bool has_launcher;  /* SIGTERM and a short grace period then always precede SIGKILL */
    const char *directory;
    Buffer input;         /* standard input, unless fds[0] is given */
    InputMode input_mode; /* applies if there is neither `input` nor fds[0] */
    ExitType exit_type;   /* a warm worker's is always EXIT_TYPE_MAIN */

    /* Borrowed; -1 for none. Standard output and error are collected unless given here. */
    int fds[RUNNER_JOB_FDS];
    const ExtraDescriptor *extra_fds; /* borrowed; at most EXTRA_FDS_MAX, with distinct numbers */
    size_t extra_fd_count;
    bool separate_stderr;
    uint64_t output_limit; /* for each stream that is kept, and for the input spool */

    /* A borrowed read-write file without O_APPEND, for a job whose fds[0] is a pipe or socket. The command
     * reads the file's contents and then fds[0]; exactly what it consumes of fds[0] is appended to the file.
     */
    bool has_input_spool;
    int input_spool_fd;

    const RunnerCredentials *credentials; /* NULL: the daemon's own */
    const ProcessAttributes *attributes;  /* NULL: the runner's own */
    mode_t umask;
    int nice;
    uint64_t timeout_usec; /* USEC_INFINITY for none */
    uint64_t grace_usec;

    /* Set for a warm worker, which is terminated when the daemon exits. Its output is logged under this name
     * at a bounded rate, and the result holds the tail of it. */
    const char *worker_name;

    /* Borrowed, and not given to the command: the non-blocking read end of the pipe in fds[2], which the
     * daemon made for a warm worker's output, and that pipe's OutputCounter. */
    struct {
        bool is_present;
        int pipe_fd, counter_fd;
    } worker_output;
} RunnerJob;
