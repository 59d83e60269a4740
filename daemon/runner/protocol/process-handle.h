/* Signalling a process that is not our child.
 *
 * Open the handle first, and then check that the pid is the expected process: its pidfd can reach no later
 * process with that pid. Where seccomp denies pidfds, the signal goes to the pid just after that check. */
#pragma once

#include <signal.h>

typedef struct ProcessHandle {
    pid_t pid;
    int pidfd; /* -1 if none could be opened */
} ProcessHandle;

ProcessHandle process_handle_open(pid_t pid);
void process_handle_close(ProcessHandle *handle);

/* `info` is NULL, or as for rt_sigqueueinfo(2). Returns 0 or a negative errno. */
int process_handle_signal(const ProcessHandle *handle, int signal, siginfo_t *info);
