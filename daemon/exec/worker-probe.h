/* Detects whether a warm worker is blocked reading its channel. The protocols have no "ready" message, so
 * this reads from /proc the system call of each thread below the worker's runner. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* In ascending precedence: a process tree has the highest state of any of its threads. */
typedef enum ProbeState {
    PROBE_SLEEPING, /* blocked on something else */
    PROBE_POLLING,  /* in a short sleep, possibly between two non-blocking reads */
    PROBE_RUNNING,
    PROBE_UNKNOWN, /* not visible in /proc, as for a setuid program or io_uring */
    PROBE_READING,
} ProbeState;

typedef struct WorkerProbe {
    pid_t runner_pid;
    dev_t device; /* of the worker's end of the channel */
    ino_t inode;

    /* The thread last seen reading, which is examined first. */
    pid_t reader_tid;
    int reader_syscall_fd; /* its /proc/TID/syscall, or -1 */
    int reader_channel_fd; /* the channel's number in its descriptor table, or -1 */
} WorkerProbe;

/* `worker_fd` is the end from which the worker reads requests. Set runner_pid afterwards. */
void worker_probe_init(WorkerProbe *probe, int worker_fd);
void worker_probe_clear(WorkerProbe *probe);

ProbeState worker_probe_get_state(WorkerProbe *probe);

/* The state of only the thread last seen reading, for one system call; PROBE_UNKNOWN if there is none. */
ProbeState worker_probe_get_reader_state(WorkerProbe *probe);
