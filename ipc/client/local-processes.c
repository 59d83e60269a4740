#include "local-processes.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/pidfd.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/proc.h"

/* No event reports that a process has left the session. */
#define RESCAN_USEC (50 * USEC_PER_MSEC)

LocalProcesses local_processes_create(void) {
    LocalProcesses processes = {};
    getrlimit(RLIMIT_RSS, &processes.mark);
    rlim_t highest = MIN(processes.mark.rlim_max, INT32_MAX);
    processes.mark.rlim_cur = highest - arc4random_uniform((uint32_t)(highest / 2)) - (highest > 0);
    return processes;
}

void local_processes_join(const LocalProcesses *processes) {
    setrlimit(RLIMIT_RSS, &processes->mark);
}

static bool is_member(const LocalProcesses *processes, pid_t pid) {
    struct rlimit limit;
    if (pid == processes->command_pid)
        return true;
    if (prlimit(pid, RLIMIT_RSS, NULL, &limit) < 0 || limit.rlim_cur != processes->mark.rlim_cur)
        return false;
    pid_t session = getsid(pid);
    return session == getsid(0) || session == processes->command_pid;
}

static bool has_exited(pid_t pid) {
    ProcessStatus status;
    return proc_read_status(pid, &status) < 0 || status.is_zombie;
}

/* Sends `signal`, which may be 0, to each process that has not exited. Returns the id of one of them, or 0.
 */
static pid_t signal_all(const LocalProcesses *processes, int signal) {
    _cleanup_(closedirp) DIR *directory = opendir("/proc");
    pid_t found = 0;
    for (pid_t pid; directory && (pid = proc_read_next_pid(directory)) > 0;)
        if (is_member(processes, pid) && !has_exited(pid) && kill(pid, signal) == 0)
            found = pid;
    return found;
}

void local_processes_send_signal(const LocalProcesses *processes, int signal) {
    signal_all(processes, signal);
}

pid_t local_processes_find(const LocalProcesses *processes) {
    /* One scan misses the child of a process that forks and exits during it. */
    return signal_all(processes, 0) ?: signal_all(processes, 0);
}

bool local_processes_wait(const LocalProcesses *processes, uint64_t deadline,
                          struct pollfd events[static 2]) {
    for (pid_t pid; (pid = local_processes_find(processes)) > 0;) {
        uint64_t usec = usec_sub(deadline, now_usec(CLOCK_MONOTONIC));
        _cleanup_close_ int pidfd = pidfd_open(pid, 0);
        struct pollfd all[] = {events[0], events[1], {.fd = pidfd, .events = POLLIN}};
        struct timespec span = timespec_from_usec(MIN(usec, RESCAN_USEC));
        ppoll(all, ELEMENTSOF(all), &span, NULL);
        events[0] = all[0];
        events[1] = all[1];
        if (usec == 0 || events[0].revents || events[1].revents)
            return false;
    }
    return true;
}

void local_processes_terminate(const LocalProcesses *processes, uint64_t grace_usec) {
    struct pollfd none[] = {{.fd = -1}, {.fd = -1}};
    signal_all(processes, SIGTERM);
    signal_all(processes, SIGCONT);
    for (uint64_t usec = grace_usec; !local_processes_wait(processes, deadline_after(usec), none);
         usec = RESCAN_USEC)
        signal_all(processes, SIGKILL);
}
