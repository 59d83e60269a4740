/* The processes of a command that runs in the caller.
 *
 * The command stays in its caller's session, to keep the terminal, and this process cannot become a subreaper
 * without adopting unrelated orphans. So descendants are recognized by a mark in the soft RLIMIT_RSS, which
 * Linux inherits but does not enforce. A process that starts a session of its own no longer counts. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

typedef struct LocalProcesses {
    struct rlimit mark;
    pid_t command_pid; /* an unreaped child, which has called local_processes_join() */
} LocalProcesses;

LocalProcesses local_processes_create(void);

/* In the child. It takes no lock and allocates nothing. */
void local_processes_join(const LocalProcesses *processes);

/* The id of a process that has not exited, or 0. */
pid_t local_processes_find(const LocalProcesses *processes);

/* Returns true once all have exited; false at `deadline`, or when one of `events` has occurred. */
bool local_processes_wait(const LocalProcesses *processes, uint64_t deadline, struct pollfd events[static 2]);

void local_processes_send_signal(const LocalProcesses *processes, int signal);

/* Sends SIGTERM to all, and SIGKILL to those that remain after `grace_usec`. */
void local_processes_terminate(const LocalProcesses *processes, uint64_t grace_usec);
