/* executorctl run: passes this process's descriptors to the command, forwards signals to it, and exits with
 * its status.
 *
 * After a daemon restart, a command that has started continues and is awaited by id. A command that has not
 * started has lost its descriptors, and is resubmitted once it is certain that it never started. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/strv.h"
#include "connection/reply.h"
#include "connection/service.h"
#include "connection/signals.h"
#include "contract/names.h"
#include "contract/task-state.h"
#include "format/json-records.h"
#include "format/json.h"
#include "format/messages.h"
#include "format/task-text.h"
#include "options/global-options.h"
#include "options/task-options.h"
#include "options/verb.h"
#include "selection/tasks.h"

/* Bounds of the interval for polling remaining_processes. The interval grows with the task's age. */
#define PROCESS_CHECK_MIN_USEC (500 * USEC_PER_MSEC)
#define PROCESS_CHECK_MAX_USEC (10 * USEC_PER_SEC)

typedef enum Phase {
    PHASE_SUBMIT,
    PHASE_RECONNECT, /* the connection was lost */
    PHASE_PENDING,
    PHASE_ENDED,
} Phase;

typedef struct AttachedRun {
    char **command;
    ExecutorTaskOptions options;
    int signal_fd;
    Phase phase;
    uint64_t submit_time;
    uint64_t id;
    int fatal_signal; /* for which the task was cancelled */
    ExecutorTaskState state;
    int status;
    bool is_rejected;
    uint64_t next_process_check;  /* CLOCK_MONOTONIC; USEC_INFINITY while none is due */
    bool has_remaining_processes; /* at the last check */
    bool has_reported_processes;
} AttachedRun;

static void on_admitted(uint64_t id, void *userdata) {
    AttachedRun *run = userdata;
    run->id = id;
    run->next_process_check = deadline_after(PROCESS_CHECK_MIN_USEC);
}

/* Reports remaining_processes only after two consecutive checks, so that a `tee` that is about to exit causes
 * no message. */
static void on_process_check(const ExecutorReply *reply, void *userdata) {
    AttachedRun *run = userdata;
    if (reply->error < 0 || run->phase != PHASE_PENDING)
        return;
    const ExecutorTaskInfo *task = reply->tasks;
    if (TAKE(run->has_remaining_processes, *task->remaining_processes != '\0') &&
        run->has_remaining_processes) {
        print_message("The command has exited; task %" PRIu64 " waits for %s. `executorctl cancel %" PRIu64
                      "` ends it, and with --exit-type main it would not wait.",
                      task->id, task->remaining_processes, task->id);
        run->has_reported_processes = true;
        return;
    }
    uint64_t age_usec = task_get_run_usec(task) ?: usec_sub(now_usec(CLOCK_REALTIME), task->submit_time_usec);
    uint64_t usec = run->has_remaining_processes ? 0 : MIN(age_usec / 4, PROCESS_CHECK_MAX_USEC);
    run->next_process_check = deadline_after(MAX(usec, PROCESS_CHECK_MIN_USEC));
}

static void wait_for_event(ExecutorClient *client, AttachedRun *run) {
    uint64_t now = now_usec(CLOCK_MONOTONIC);
    if (now >= run->next_process_check) {
        run->next_process_check = USEC_INFINITY;
        if (run->id > 0 && !run->has_reported_processes)
            executor_client_get_task(client, run->id, executor_async(on_process_check, run));
    }
    service_poll_with_timeout(
        client, run->signal_fd,
        run->next_process_check == USEC_INFINITY ? USEC_INFINITY : run->next_process_check - now, false);
}

static void on_task_finished(const ExecutorReply *reply, void *userdata) {
    AttachedRun *run = userdata;
    run->id = reply->id ?: run->id;
    if (connection_was_lost(reply->error)) {
        run->phase = PHASE_RECONNECT;
        return;
    }
    run->phase = PHASE_ENDED;
    run->state = reply->state;
    run->is_rejected = reply->error < 0;
    run->status = run->is_rejected ? report_rejection(&run->options, reply) : reply->code;
}

static bool was_dropped_by_restart(const ExecutorTaskInfo *task) {
    return task->state == EXECUTOR_TASK_CANCELLED && task->attempt == 0 &&
           strcmp(task->cause, task_cause_names[CAUSE_RESTART]) == 0;
}

#define SEARCH_FINISHED (-ECANCELED)

static int check_for_submitted_task(ExecutorClient *client, const ExecutorTaskInfo *tasks, size_t count,
                                    void *userdata) {
    const AttachedRun *run = userdata;
    for (const ExecutorTaskInfo *task = tasks; task < tasks + count; task++) {
        if (task->submit_time_usec < run->submit_time)
            return SEARCH_FINISHED;
        if (strv_equal(task->argv, run->command) && !was_dropped_by_restart(task))
            return print_error(
                "The connection was lost before the task's id was known. It may be task %" PRIu64
                ": see `executorctl status %" PRIu64 "`.",
                task->id, task->id);
    }
    return 0;
}

static int submit_task(ExecutorClient *client, AttachedRun *run) {
    run->id = 0;
    run->submit_time = now_usec(CLOCK_REALTIME);
    return executor_client_run(client, global.executor, run->command, &run->options,
                               executor_async(on_task_finished, run));
}

static int reconnect_to_task(ExecutorClient *client, AttachedRun *run) {
    int r = service_reconnect(client);
    if (r != 0)
        return r;
    run->next_process_check = deadline_after(PROCESS_CHECK_MIN_USEC);
    if (run->id > 0)
        return executor_client_wait(client, run->id, EXECUTOR_CLIENT_FOREVER,
                                    executor_async(on_task_finished, run));

    ExecutorTaskFilter recent = {
        .executor = global.executor ?: DEFAULT_EXECUTOR, .reverse = true, .limit = 100};
    r = filter_visit_pages(client, &recent, check_for_submitted_task, run);
    return r == 0 || r == SEARCH_FINISHED ? submit_task(client, run) : r;
}

static void forward_signal(ExecutorClient *client, AttachedRun *run, int number) {
    /* The kernel ignores SIGTSTP in an orphaned process group. */
    int sent = number == SIGTSTP ? SIGSTOP : number;
    int r = run->id > 0 ? executor_client_kill(client, run->id, sent, executor_blocking(NULL)) : -EBUSY;
    if (number == SIGTSTP) {
        signals_suspend();
        raise(SIGCONT); /* also if the suspension had no effect */
    }

    /* With retries, a fatal signal would only start the next attempt, so the task is cancelled instead. */
    bool delivered = r == 0 && (run->options.retries == 0 || number == SIGUSR1 || number == SIGUSR2);
    if (delivered || !signal_is_fatal(number) || run->phase == PHASE_ENDED)
        return;

    run->fatal_signal = number;
    if (run->id > 0 && executor_client_cancel(client, run->id, executor_blocking(NULL)) < 0)
        print_message("Task %" PRIu64 " may still be running. End it with `executorctl cancel %" PRIu64 "`.",
                      run->id, run->id);
}

/* Reports a `cause`, an `error` or terminated processes, and resubmits a task that a restart dropped. It
 * reconnects only if `status` is nonzero. */
static void report_task_end(ExecutorClient *client, AttachedRun *run) {
    if (run->is_rejected || run->id == 0)
        return;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_get_task(client, run->id, executor_blocking(&reply));
    if (run->status != 0 && connection_was_lost(r))
        r = CALL_WITH_RECONNECT(client, executor_client_get_task(client, run->id, executor_blocking(&reply)));
    if (r != 0)
        return;

    const ExecutorTaskInfo *task = reply->tasks;
    if (was_dropped_by_restart(task))
        run->phase = PHASE_SUBMIT;
    else if (run->status != 0 && (*task->cause || *task->error) && !task_has_error_in_output(task))
        print_task_result(task);
    if (task->terminated_process_count > 0) {
        _cleanup_free_ char *processes = format_terminated_processes(task);
        print_message("Task %" PRIu64 ": %s.", task->id, processes);
    }
}

static int advance_phase(ExecutorClient *client, AttachedRun *run) {
    if (run->phase == PHASE_PENDING) {
        wait_for_event(client, run);
        return 0;
    }
    int r = run->phase == PHASE_SUBMIT ? submit_task(client, run) : reconnect_to_task(client, run);
    if (r != 0 && r != -EINTR && !connection_was_lost(r))
        return r;
    run->phase = r == 0 ? PHASE_PENDING : PHASE_RECONNECT;
    return 0;
}

static int supervise_task(ExecutorClient *client, AttachedRun *run) {
    while (run->phase != PHASE_ENDED) {
        int r = advance_phase(client, run);
        if (r != 0)
            return r;
        for (int number; !run->fatal_signal && run->phase != PHASE_ENDED && (number = signals_read_next());)
            forward_signal(client, run, number);
        if (run->fatal_signal)
            return EXIT_SIGNAL_BASE + run->fatal_signal;
        if (run->phase == PHASE_ENDED)
            report_task_end(client, run);
    }
    if (global.json && !run->is_rejected)
        json_print(json_from_result(run->id, run->state, run->status));
    return run->status;
}

static int run_command(ExecutorClient *client, char **arguments) {
    if (global.connection.host)
        return print_error("`run` cannot pass its streams to another host. Use `submit` and `wait`, or ssh.");
    _cleanup_strv_free_ char **command = build_task_command(arguments);
    AttachedRun run = {.command = command, .next_process_check = USEC_INFINITY};
    int r = task_options_get_with_descriptors(arguments, &run.options) ?: service_connect(client);
    if (r != 0)
        return r;

    run.options.fds = (const int[]){run.options.input.data ? -1 : STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    run.options.on_admitted = on_admitted;
    run.options.on_running_here = signals_forward_to_child;
    run.options.proxy_signals = true;
    run.options.userdata = &run;
    run.signal_fd = signals_catch();
    if (run.signal_fd < 0)
        return print_error("Cannot catch signals: %s.", strerror(-run.signal_fd));

    r = supervise_task(client, &run);
    flush_output();
    signals_reraise(r);
    return r;
}

const Verb verb_run = {
    .name = "run",
    .arguments = "[OPTIONS] [--] COMMAND...",
    .summary = "Run a command as if in place, once a slot is free",
    .details = "It has your descriptors, directory, environment, umask, limits, nice value and\n"
               "affinity, gets your signals, and gives its exit status. With --json, a line with\n"
               "the result follows its output.\n",
    .examples = "executorctl run -e gpu python3 train.py\n"
                "tar c src | executorctl run xz >src.tar.xz\n"
                "make -j CC='executorctl run -e builds cc'\n",
    .options = {task_option_table, single_task_option_table},
    .minimum_arguments = 1,
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .takes_command = true,
    .connects_itself = true,
    .run = run_command,
};
