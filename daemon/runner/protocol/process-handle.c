#include "process-handle.h"

#include <errno.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>

#include "basic/cleanup.h"

ProcessHandle process_handle_open(pid_t pid) {
    return (ProcessHandle){.pid = pid, .pidfd = pidfd_open(pid, 0)};
}

void process_handle_close(ProcessHandle *handle) {
    closep(&handle->pidfd);
}

int process_handle_signal(const ProcessHandle *handle, int signal, siginfo_t *info) {
    if (handle->pidfd >= 0) {
        if (pidfd_send_signal(handle->pidfd, signal, info, 0) == 0)
            return 0;
        if (errno == ESRCH)
            return -ESRCH;
    }
    long r = info ? syscall(SYS_rt_sigqueueinfo, handle->pid, signal, info) : kill(handle->pid, signal);
    return r < 0 ? -errno : 0;
}
