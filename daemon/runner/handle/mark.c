#include "mark.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>

#include "basic/clock.h"
#include "basic/proc.h"
#include "runner/protocol/process-handle.h"

#define KILL_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define EXIT_WAIT_MSEC 10

#define LIMIT_LABEL "Max file locks"

/* `high_bit` keeps every mark far above the limits that administrators set. */
static rlim_t compute_mark(uint64_t runner_id) {
    const rlim_t high_bit = LONG_MAX / 2 + 1;
    return high_bit | (runner_id & (high_bit - 1));
}

void mark_set(pid_t pid, uint64_t runner_id) {
    prlimit(pid, RLIMIT_LOCKS, &(struct rlimit){compute_mark(runner_id), RLIM_INFINITY}, NULL);
}

/* Returns 0, which is no mark, if the limit cannot be read. */
static rlim_t read_mark(pid_t pid) {
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_LOCKS, NULL, &limit) == 0)
        return limit.rlim_cur;

    /* prlimit() is stricter than kill(): it refuses a process that has only changed its group. */
    _cleanup_(buffer_clear) Buffer text = {};
    if (errno != EPERM || kill(pid, 0) < 0 || proc_read(pid, "limits", &text) < 0)
        return 0;
    const char *line = strstr(text.data, LIMIT_LABEL);
    return line ? strtoull(line + strlen(LIMIT_LABEL), NULL, 10) : 0;
}

static bool has_mark(pid_t pid, const uint64_t *runner_ids, size_t count) {
    rlim_t mark = read_mark(pid);
    for (size_t i = 0; i < count; i++)
        if (mark == compute_mark(runner_ids[i]))
            return true;
    return false;
}

static bool has_exited(const ProcessHandle *process) {
    ProcessStatus status;
    if (process->pidfd < 0)
        return proc_read_status(process->pid, &status) == 0 && status.is_zombie;
    return poll(&(struct pollfd){.fd = process->pidfd, .events = POLLIN}, 1, 0) > 0;
}

/* Returns whether a process was found alive. */
static bool kill_marked_processes(const uint64_t *runner_ids, size_t count) {
    _cleanup_(buffer_clear) Buffer pids = {};
    proc_list_pids(&pids);

    bool is_found = false;
    for (size_t i = 0; i < pids.size / sizeof(pid_t); i++) {
        pid_t pid = ((const pid_t *)pids.data)[i];
        if (!has_mark(pid, runner_ids, count) || pid == getpid())
            continue;

        _cleanup_(process_handle_close) ProcessHandle process = process_handle_open(pid);
        if (has_mark(pid, runner_ids, count) && !has_exited(&process))
            is_found |= process_handle_signal(&process, SIGKILL, NULL) == 0;
    }
    return is_found;
}

void mark_kill_all(const uint64_t *runner_ids, size_t count) {
    uint64_t deadline = deadline_after(KILL_TIMEOUT_USEC);
    while (count > 0 && now_usec(CLOCK_MONOTONIC) < deadline && kill_marked_processes(runner_ids, count))
        poll(NULL, 0, EXIT_WAIT_MSEC);
}
