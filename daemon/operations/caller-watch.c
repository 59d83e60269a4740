#include "caller-watch.h"

#include <errno.h>
#include <signal.h>
#include <sys/pidfd.h>

#include "base/timer.h"
#include "task-cancellation.h"

#define POLL_INTERVAL_USEC (200 * USEC_PER_MSEC)

typedef struct CallerWatch {
    Task *task;
    pid_t pid;
    Waiter finish_waiter;
    sd_event_source *exit_source;
} CallerWatch;

static int cancel_run(const Task *task) {
    return tasks_cancel_by_id(task->pool->registry, task->id, CAUSE_CALLER_DISCONNECTED, (Completion){},
                              &(Error){});
}

/* If the cancellation runs out of memory, `source` stays enabled and fires again. */
static int on_caller_exit(sd_event_source *source, int fd, uint32_t events, void *watch) {
    return cancel_run(((CallerWatch *)watch)->task) < 0 ? 0
                                                        : sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static void on_task_finished(Waiter *waiter, const TaskOutcome *outcome) {
    _cleanup_free_ CallerWatch *watch = CONTAINER_OF(waiter, CallerWatch, finish_waiter);
    sd_event_source_disable_unref(watch->exit_source);
}

static int on_poll_timer(sd_event_source *source, uint64_t usec, void *userdata) {
    const CallerWatch *watch = userdata;
    if (kill(watch->pid, 0) == 0 || errno != ESRCH || cancel_run(watch->task) < 0)
        timer_restart(source, POLL_INTERVAL_USEC);
    return 0;
}

/* A seccomp filter may deny pidfd_open(), and then the pid is polled. */
static int add_exit_source(CallerWatch *watch) {
    sd_event *event = watch->task->pool->context->event;
    _cleanup_close_ int pidfd = pidfd_open(watch->pid, 0);
    if (pidfd < 0)
        return timer_start(event, &watch->exit_source, 0, on_poll_timer, watch);

    int r = sd_event_add_io(event, &watch->exit_source, pidfd, EPOLLIN, on_caller_exit, watch);
    if (r >= 0 && sd_event_source_set_io_fd_own(watch->exit_source, true) >= 0)
        TAKE_FD(pidfd);
    return r;
}

/* If `pid` has been reused, the caller has exited, so the cancellation is only delayed. */
int caller_watch_start(Task *task, pid_t pid) {
    if (kill(pid, 0) < 0 && errno == ESRCH)
        return cancel_run(task);

    _cleanup_free_ CallerWatch *watch = malloc(sizeof(CallerWatch));
    if (!watch)
        return -ENOMEM;
    *watch = (CallerWatch){.task = task, .pid = pid, .finish_waiter.wake = on_task_finished};
    int r = add_exit_source(watch);
    if (r >= 0)
        waiter_add(&task->waiters, &TAKE_PTR(watch)->finish_waiter);
    return r;
}
