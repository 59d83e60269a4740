#include "worker-probe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "basic/clock.h"
#include "basic/proc.h"

#define PROC_PATH_MAX 64
#define POLLED_FDS_MAX 256
#define PROCESSES_MAX 1024
#define POLLING_SLEEP_USEC_MAX USEC_PER_SEC
#define SYSCALL_ARGUMENT_COUNT 5

void worker_probe_init(WorkerProbe *probe, int worker_fd) {
    struct stat status = {};
    fstat(worker_fd, &status);
    *probe = (WorkerProbe){
        .device = status.st_dev, .inode = status.st_ino, .reader_syscall_fd = -1, .reader_channel_fd = -1};
}

void worker_probe_clear(WorkerProbe *probe) {
    closep(&probe->reader_syscall_fd);
}

static bool is_channel(WorkerProbe *probe, pid_t tid, int fd) {
    if (fd < 0)
        return false;
    if (tid == probe->reader_tid && fd == probe->reader_channel_fd)
        return true;

    char path[PROC_PATH_MAX];
    struct stat status;
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, fd);
    if (stat(path, &status) < 0 || status.st_dev != probe->device || status.st_ino != probe->inode)
        return false;
    probe->reader_channel_fd = fd;
    return true;
}

static bool read_memory(pid_t tid, unsigned long address, void *out, size_t size) {
    struct iovec local = {out, size}, remote = {(void *)address, size}; // NOLINT(performance-no-int-to-ptr)
    return process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* `address` is of a timespec or, with a `fractions_per_usec` of 1, a timeval. It is relative to `start_usec`.
 */
static ProbeState examine_sleep(pid_t tid, unsigned long address, unsigned fractions_per_usec,
                                uint64_t start_usec) {
    struct {
        unsigned long seconds, fraction;
    } time;
    if (!read_memory(tid, address, &time, sizeof(time)) || time.seconds > UINT32_MAX)
        return PROBE_SLEEPING;
    uint64_t usec = time.seconds * USEC_PER_SEC + time.fraction / fractions_per_usec;
    return usec_sub(usec, start_usec) <= POLLING_SLEEP_USEC_MAX ? PROBE_POLLING : PROBE_SLEEPING;
}

static ProbeState examine_poll(WorkerProbe *probe, pid_t tid, unsigned long address, unsigned long count) {
    struct pollfd fds[POLLED_FDS_MAX];
    if (count > ELEMENTSOF(fds) || !read_memory(tid, address, fds, count * sizeof(fds[0])))
        return PROBE_UNKNOWN;
    for (size_t i = 0; i < count; i++)
        if ((fds[i].events & POLLIN) && is_channel(probe, tid, fds[i].fd))
            return PROBE_READING;
    return PROBE_SLEEPING;
}

static ProbeState examine_select(WorkerProbe *probe, pid_t tid, unsigned long address, unsigned count) {
    fd_set readable;
    FD_ZERO(&readable);
    if (address == 0)
        return PROBE_SLEEPING;
    if (count > FD_SETSIZE ||
        !read_memory(tid, address, &readable, howmany(count, NFDBITS) * sizeof(fd_mask)))
        return PROBE_UNKNOWN;
    for (int fd = 0; fd < (int)count; fd++)
        if (FD_ISSET(fd, &readable) && is_channel(probe, tid, fd))
            return PROBE_READING;
    return PROBE_SLEEPING;
}

static ProbeState examine_epoll(WorkerProbe *probe, pid_t tid, int epoll_fd) {
    static const char key[] = "\ntfd:";
    _cleanup_(buffer_clear) Buffer text = {};
    char name[PROC_PATH_MAX];
    snprintf(name, sizeof(name), "fdinfo/%d", epoll_fd);
    if (proc_read(tid, name, &text) < 0)
        return PROBE_RUNNING; /* it has closed that descriptor since */
    for (const char *entry = text.data; (entry = strstr(entry, key)); entry++)
        if (is_channel(probe, tid, (int)strtol(entry + strlen(key), NULL, 10)))
            return PROBE_READING;
    return PROBE_SLEEPING;
}

static ProbeState examine_syscall(WorkerProbe *probe, pid_t tid, long number,
                                  const unsigned long *arguments) {
    unsigned long first = arguments[0], second = arguments[1];
    switch (number) {
#ifdef SYS_nanosleep
    case SYS_nanosleep:
        return examine_sleep(tid, first, 1000, 0);
#endif
    case SYS_clock_nanosleep:
        return examine_sleep(tid, arguments[2], 1000,
                             second & TIMER_ABSTIME
                                 ? now_usec(first == CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC)
                                 : 0);
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_splice:
        return is_channel(probe, tid, (int)first) ? PROBE_READING : PROBE_SLEEPING;
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll:
        return examine_poll(probe, tid, first, second);
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
        if (first == 0) /* how Python before 3.11 and Perl sleep */
            return examine_sleep(tid, arguments[4], number == SYS_pselect6 ? 1000 : 1, 0);
        return examine_select(probe, tid, second, (unsigned)first);
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return examine_epoll(probe, tid, (int)first);
    case SYS_io_uring_enter:
        return PROBE_UNKNOWN;
    default:
        return PROBE_SLEEPING;
    }
}

/* The file holds "running", or the number of the system call and its arguments. */
static ProbeState examine_thread(WorkerProbe *probe, pid_t tid, int syscall_fd) {
    char text[256], *end;
    ssize_t size = pread(syscall_fd, text, sizeof(text) - 1, 0);
    if (size <= 0)
        return size < 0 && errno == ESRCH ? PROBE_SLEEPING : PROBE_UNKNOWN;
    text[size] = '\0';

    long number = strtol(text, &end, 10);
    if (end == text)
        return PROBE_RUNNING;
    unsigned long arguments[SYSCALL_ARGUMENT_COUNT];
    for (size_t i = 0; i < ELEMENTSOF(arguments); i++)
        arguments[i] = strtoul(end, &end, 16);
    return examine_syscall(probe, tid, number, arguments);
}

ProbeState worker_probe_get_reader_state(WorkerProbe *probe) {
    return probe->reader_syscall_fd < 0 ? PROBE_UNKNOWN
                                        : examine_thread(probe, probe->reader_tid, probe->reader_syscall_fd);
}

static ProbeState examine_new_thread(WorkerProbe *probe, pid_t tid) {
    char path[PROC_PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ESRCH ? PROBE_SLEEPING : PROBE_UNKNOWN;

    ProbeState state = examine_thread(probe, tid, fd);
    if (state == PROBE_READING) {
        probe->reader_tid = tid;
        worker_probe_clear(probe);
        probe->reader_syscall_fd = TAKE_FD(fd);
    }
    return state;
}

static int append_children(pid_t pid, pid_t tid, Buffer *pids) {
    _cleanup_(buffer_clear) Buffer text = {};
    char name[PROC_PATH_MAX];
    snprintf(name, sizeof(name), "task/%d/children", tid);
    int r = proc_read(pid, name, &text);
    char *next = text.data;
    for (pid_t child; r >= 0 && (child = (pid_t)strtol(next, &next, 10)) > 0;)
        r = buffer_append(pids, &child, sizeof(child));
    return r;
}

static bool is_zombie(pid_t tid) {
    _cleanup_(buffer_clear) Buffer text = {};
    int r = proc_read(tid, "stat", &text);
    const char *name_end = r < 0 ? NULL : strrchr(text.data, ')');
    return name_end && strncmp(name_end, ") Z", strlen(") Z")) == 0;
}

/* Appends the process's children to `pids`. */
static ProbeState examine_process(WorkerProbe *probe, pid_t pid, Buffer *pids) {
    char path[PROC_PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    _cleanup_(closedirp) DIR *threads = opendir(path);
    if (!threads)
        return errno == ENOENT ? PROBE_SLEEPING : PROBE_UNKNOWN;

    ProbeState highest = PROBE_SLEEPING;
    for (pid_t tid; highest != PROBE_READING && (tid = proc_read_next_pid(threads));) {
        ProbeState state = examine_new_thread(probe, tid);
        if (state != PROBE_UNKNOWN || !is_zombie(tid))
            highest = MAX(highest, state);
        append_children(pid, tid, pids);
    }
    return highest;
}

ProbeState worker_probe_get_state(WorkerProbe *probe) {
    if (worker_probe_get_reader_state(probe) == PROBE_READING)
        return PROBE_READING;

    _cleanup_(buffer_clear) Buffer pids = {};
    if (append_children(probe->runner_pid, probe->runner_pid, &pids) < 0)
        return PROBE_UNKNOWN;

    ProbeState highest =
        pids.size == 0 ? PROBE_RUNNING : PROBE_SLEEPING; /* the runner is still spawning it */
    for (size_t i = 0; highest != PROBE_READING && i < pids.size / sizeof(pid_t); i++) {
        if (i == PROCESSES_MAX)
            return PROBE_UNKNOWN;
        ProbeState state = examine_process(probe, ((const pid_t *)pids.data)[i], &pids);
        highest = MAX(highest, state);
    }
    return highest;
}
