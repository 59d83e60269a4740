/* A job runs until the last process of its session exits (with EXIT_TYPE_MAIN, its command), or until
 * terminate_job(). Then all remaining processes get SIGTERM, and SIGKILL after the grace period. The runner
 * is a subreaper, so no process remains when wait4() finds no child, and the usual case needs no tree walk.
 */
#include "supervisor.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "collector.h"
#include "job-input.h"
#include "runner/protocol/record.h"
#include "runner/protocol/request.h"
#include "session.h"
#include "tree.h"

/* The interval at which tree_kill() is repeated, in case a walk failed. */
#define KILL_RETRY_USEC USEC_PER_SEC

/* The minimum grace period with a launcher: srun cancels its cluster job on SIGTERM, but not on SIGKILL. */
#define LAUNCHER_GRACE_USEC (2 * USEC_PER_SEC)

/* How long the session of an interrupted job may continue, so that `tee -i` can finish its log. */
#define INTERRUPT_TIMEOUT_USEC USEC_PER_SEC

typedef enum Stage {
    STAGE_RUNNING,
    STAGE_TERMINATING,
    STAGE_KILLING,
    STAGE_FINISHED,
} Stage;

typedef struct JobState {
    Supervisor *supervisor;
    const RunnerJob *job;
    uint8_t serial;
    RunnerResult *result;
    Collector collector;
    JobInput input;

    Stage stage;
    uint64_t start_time;
    uint64_t deadline; /* of this stage */
    pid_t command_pid; /* 0 before the spawn and once reaped */
    pid_t session_id;  /* the command's pid; 0 before the spawn */
    Buffer terminated;

    bool is_watching; /* the command has exited in STAGE_RUNNING, and left children */
    SessionWatch watch;
    uint64_t interrupt_deadline;
    bool counts_terminated; /* the job ended only because its command or session did */

    sigset_t pending_signals; /* requested and not yet sent */
    bool has_pending_signals;
    sigset_t sent_to_command;
    sigset_t sent_to_session; /* after the command's exit */
    int fatal_signal;         /* the one of those that ended a process */
} JobState;

int supervisor_write_record(const char *entry, size_t size) {
    ssize_t n = pwrite(RUNNER_FD_RECORD, entry, size, RECORD_HEADER_SIZE);
    return n < 0 ? -errno : (size_t)n < size ? -ENOSPC : 0;
}

static void update_run_time(JobState *state) {
    state->result->run_usec = now_usec(CLOCK_MONOTONIC) - state->start_time;
}

static void stop_watching(JobState *state) {
    if (TAKE(state->is_watching, false))
        update_run_time(state);
}

static void signal_tree(JobState *state) {
    if (state->stage == STAGE_TERMINATING) {
        int count = tree_terminate(&state->terminated);
        if (count > 0 && state->counts_terminated)
            state->result->terminated_process_count += (uint32_t)count;
    }
    if (state->stage != STAGE_KILLING)
        return;

    state->deadline = deadline_after(KILL_RETRY_USEC);
    if (tree_kill() == -EPERM && state->command_pid == 0) {
        /* Children that may not be signalled remain, as after sudo. The runner exits, so that they are not
         * attributed to the next job. */
        state->stage = STAGE_FINISHED;
        state->supervisor->must_exit = true;
    }
}

static void terminate_job(JobState *state, TaskCause cause) {
    if (state->stage != STAGE_RUNNING)
        return;
    stop_watching(state);
    state->result->cause = cause;
    state->stage = STAGE_TERMINATING;
    state->deadline =
        deadline_after(MAX(state->job->grace_usec, state->job->has_launcher ? LAUNCHER_GRACE_USEC : 0));
    signal_tree(state);
}

static void terminate_remaining(JobState *state) {
    state->counts_terminated = true;
    terminate_job(state, CAUSE_NONE);
}

static void record_remaining_processes(const JobState *state) {
    RecordEntry entry = {
        .task_id = state->job->task_id, .attempt = state->job->attempt, .phase = PHASE_STARTED};
    memcpy(entry.remaining_processes, state->watch.description, sizeof(entry.remaining_processes));
    char bytes[RECORD_ENTRY_MAX];
    supervisor_write_record(bytes, record_entry_encode(bytes, &entry));
}

/* When watch_session() is due. That is no later than `deadline`, so that a session that has already ended
 * does not time out. */
static uint64_t get_watch_deadline(const JobState *state) {
    return state->is_watching ? MIN(state->watch.next_scan, MIN(state->interrupt_deadline, state->deadline))
                              : USEC_INFINITY;
}

static void watch_session(JobState *state) {
    SessionWatch previous = state->watch;
    if (!session_watch_scan(&state->watch) || now_usec(CLOCK_MONOTONIC) >= state->interrupt_deadline)
        terminate_remaining(state);
    else if (strcmp(previous.description, state->watch.description) != 0)
        record_remaining_processes(state);
}

static void interrupt_session(JobState *state) {
    uint64_t deadline = deadline_after(INTERRUPT_TIMEOUT_USEC);
    state->interrupt_deadline = MIN(state->interrupt_deadline, deadline);
}

/* Whether the command failed after a request to interrupt it. Its background jobs would survive that signal:
 * shells make them ignore SIGINT and SIGQUIT, and they may have process groups of their own. */
static bool is_command_interrupted(const JobState *state) {
    const sigset_t *sent = &state->sent_to_command;
    return state->result->exit_code != 0 &&
           (sigismember(sent, SIGINT) > 0 || sigismember(sent, SIGQUIT) > 0 ||
            sigismember(sent, SIGTERM) > 0 || sigismember(sent, state->result->signal) > 0);
}

static void on_command_left_children(JobState *state) {
    if (state->job->exit_type == EXIT_TYPE_MAIN || state->job->worker_name) {
        terminate_remaining(state);
        return;
    }
    state->is_watching = true;
    state->watch = session_watch_init(state->session_id);
    if (is_command_interrupted(state))
        interrupt_session(state);
}

static void on_deadline(JobState *state) {
    if (state->stage == STAGE_RUNNING) {
        terminate_job(state, CAUSE_TIMEOUT);
        return;
    }
    state->stage = STAGE_KILLING;
    signal_tree(state);
}

static uint64_t usec_from_timeval(struct timeval time) {
    return (uint64_t)time.tv_sec * USEC_PER_SEC + (uint64_t)time.tv_usec;
}

static void record_exit(JobState *state, pid_t pid, int status, const struct rusage *usage) {
    RunnerResult *result = state->result;
    result->cpu_usec += usec_from_timeval(usage->ru_utime) + usec_from_timeval(usage->ru_stime);
    result->memory_peak = MAX(result->memory_peak, (uint64_t)usage->ru_maxrss * 1024);
    if (WIFSIGNALED(status) && sigismember(&state->sent_to_session, WTERMSIG(status)) > 0)
        state->fatal_signal = WTERMSIG(status);
    if (pid != state->command_pid)
        return;

    state->command_pid = 0;
    update_run_time(state);
    if (WIFSIGNALED(status))
        result->signal = WTERMSIG(status);
    else
        result->exit_code = WEXITSTATUS(status);
}

static void reap_children(JobState *state) {
    int status;
    struct rusage usage;
    pid_t pid;
    while ((pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0)
        record_exit(state, pid, status, &usage);

    if (pid < 0) {
        stop_watching(state);
        state->stage = STAGE_FINISHED;
    } else if (state->stage != STAGE_RUNNING)
        signal_tree(state);
    else if (state->is_watching)
        session_watch_advance_scan(&state->watch);
    else if (state->command_pid == 0)
        on_command_left_children(state);
}

static void handle_request(JobState *state, RunnerRequest request) {
    if (request.task_id != state->job->task_id ||
        (request.serial != SERIAL_ANY && request.serial != state->serial))
        return;

    /* Pending signals are sent in numeric order, which would leave the command stopped. */
    if (request.is_kill && request.argument == SIGCONT)
        sigdelset(&state->pending_signals, SIGSTOP);
    if (request.is_kill)
        state->has_pending_signals |= sigaddset(&state->pending_signals, request.argument) == 0;
    else if (request.argument < TASK_CAUSE_COUNT)
        terminate_job(state, (TaskCause)request.argument);
}

/* The process group id cannot be reused while the command, its leader, is unreaped. Where vfork() is fork(),
 * the group may not exist yet. */
static void signal_command(JobState *state, int signal) {
    sigaddset(&state->sent_to_command, signal);
    if (kill(-state->command_pid, signal) < 0)
        kill(state->command_pid, signal);
}

static void signal_session(JobState *state, int signal) {
    if (tree_signal_session(state->session_id, signal) <= 0 || !state->is_watching)
        return;
    sigaddset(&state->sent_to_session, signal);
    session_watch_advance_scan(&state->watch);
    if (signal == SIGINT || signal == SIGQUIT || signal == SIGKILL) {
        state->fatal_signal = signal;
        interrupt_session(state);
    }
}

static void send_pending_signals(JobState *state) {
    if (!state->has_pending_signals || state->session_id == 0)
        return;
    if (state->job->has_launcher && sigismember(&state->pending_signals, SIGKILL) > 0) {
        sigdelset(&state->pending_signals, SIGKILL);
        if (state->is_watching)
            state->fatal_signal = SIGKILL;
        terminate_job(state, CAUSE_NONE);
        uint64_t latest = deadline_after(LAUNCHER_GRACE_USEC);
        state->deadline = MIN(state->deadline, latest);
    }
    for (int signal = 1; signal < NSIG; signal++) {
        if (sigismember(&state->pending_signals, signal) <= 0)
            continue;
        if (state->command_pid != 0)
            signal_command(state, signal);
        else
            signal_session(state, signal);
    }
    sigemptyset(&state->pending_signals);
    state->has_pending_signals = false;
}

static void read_signals(JobState *state, bool is_spawned) {
    struct signalfd_siginfo signals[8];
    ssize_t n;
    do {
        n = read(state->supervisor->signal_fd, signals, sizeof(signals));
        for (ssize_t i = 0; i < n / (ssize_t)sizeof(signals[0]); i++) {
            if (signals[i].ssi_signo == SIGTERM) {
                state->supervisor->must_exit = true;
                terminate_job(state, CAUSE_STOP);
            } else if (signals[i].ssi_signo == RUNNER_REQUEST_SIGNAL) {
                handle_request(state, runner_request_decode(&signals[i]));
                send_pending_signals(state);
            } else if (is_spawned)
                reap_children(state);
        }
    } while (n == sizeof(signals));
}

static void wait_for_event(JobState *state) {
    enum {
        POLL_SIGNALS = STREAM_COUNT,
        POLL_DAEMON,
        POLL_INPUT,
    };
    bool needs_daemon = state->job->worker_name && state->stage == STAGE_RUNNING;
    uint64_t now = now_usec(CLOCK_MONOTONIC);
    struct pollfd fds[] = {
        [STREAM_OUTPUT] = {.fd = collector_get_poll_fd(&state->collector, STREAM_OUTPUT, now),
                           .events = POLLIN},
        [STREAM_ERROR] = {.fd = collector_get_poll_fd(&state->collector, STREAM_ERROR, now),
                          .events = POLLIN},
        [POLL_SIGNALS] = {.fd = state->supervisor->signal_fd, .events = POLLIN},
        [POLL_DAEMON] = {.fd = needs_daemon ? RUNNER_FD_SOCKET : -1, .events = POLLRDHUP},
        [POLL_INPUT] = input_relay_get_event(&state->input.relay),
    };

    uint64_t flush_deadline = collector_flush_due(&state->collector, now);
    uint64_t wake_time = MIN(MIN(flush_deadline, state->deadline), get_watch_deadline(state));
    struct timespec timeout = timespec_from_usec(MIN(usec_sub(wake_time, now), USEC_PER_DAY));
    ppoll(fds, ELEMENTSOF(fds), wake_time == USEC_INFINITY ? NULL : &timeout, NULL);

    /* Exits are handled first, so that a command that has already exited does not time out. */
    if (fds[POLL_SIGNALS].revents)
        read_signals(state, true);
    if (fds[POLL_DAEMON].revents)
        terminate_job(state, CAUSE_STOP);
    now = now_usec(CLOCK_MONOTONIC);
    if (now >= get_watch_deadline(state))
        watch_session(state);
    if (state->stage != STAGE_FINISHED && now >= state->deadline)
        on_deadline(state);
    if (fds[POLL_INPUT].revents)
        input_relay_transfer(&state->input.relay);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (fds[stream].revents)
            collector_read(&state->collector, stream, now);
}

/* Returns whether there is now a child to wait for. */
static bool start_job(JobState *state) {
    RunnerJob job = *state->job;
    StartFailure *failure = state->supervisor->failure;
    int r = collector_open(&state->collector, &job, state->result);
    if (r < 0)
        start_failure_set(failure, "collect the output of", job.argv.data, -r);
    r = job_input_open(&state->input, &job);
    if (r < 0)
        start_failure_set(failure, "prepare the input of", job.argv.data, -r);

    read_signals(state, false);
    if (failure->exit_code != 0 || state->stage != STAGE_RUNNING)
        return false;

    state->start_time = now_usec(CLOCK_MONOTONIC);
    state->deadline = usec_add(state->start_time, job.timeout_usec);
    pid_t pid = command_spawn(&job, failure);
    if (pid < 0) {
        start_failure_set(failure, "create a process for", job.argv.data, -pid);
        return false;
    }
    state->command_pid = state->session_id = pid;
    send_pending_signals(state);
    return true;
}

static void finish_job(JobState *state) {
    RunnerResult *result = state->result;
    const StartFailure *failure = state->supervisor->failure;
    int r = collector_finish(&state->collector);
    if (failure->exit_code != 0) {
        result->cause = CAUSE_NOT_STARTED;
        result->exit_code = failure->exit_code;
        result->signal = 0;
        memcpy(result->error, failure->message, sizeof(result->error));
    } else if (r < 0 && result->cause == CAUSE_NONE) {
        result->cause = CAUSE_OUTPUT;
        snprintf(result->error, sizeof(result->error), "Cannot write the output: %s", strerror(-r));
    }

    /* A job that `fatal_signal` killed did not succeed, even if its command exited with 0. */
    if (state->fatal_signal && result->exit_code == 0) {
        result->exit_code = -1;
        result->signal = state->fatal_signal;
    }
    job_input_finish(&state->input, state->job, result);
    result->omitted_output_bytes =
        result->output[STREAM_OUTPUT].omitted + result->output[STREAM_ERROR].omitted;
    result->finish_time = now_usec(CLOCK_REALTIME);
    buffer_clear(&state->terminated);
}

/* Closes the runner's copies, so that the peer sees end of file when the command closes a descriptor. */
static void close_passed_fds(RunnerJob *job) {
    for (int i = job->has_input_spool ? STDOUT_FILENO : STDIN_FILENO; i < RUNNER_JOB_FDS; i++)
        closep(&job->fds[i]);
    for (size_t i = 0; i < job->extra_fd_count; i++)
        close(job->extra_fds[i].fd);
}

void supervisor_run_job(Supervisor *supervisor, RunnerJob *job, uint8_t serial, RunnerResult *ret) {
    *ret = (RunnerResult){.exit_code = -1};
    JobState state = {.supervisor = supervisor,
                      .job = job,
                      .serial = serial,
                      .result = ret,
                      .interrupt_deadline = USEC_INFINITY};
    sigemptyset(&state.pending_signals);
    sigemptyset(&state.sent_to_command);
    sigemptyset(&state.sent_to_session);

    bool has_child = start_job(&state);
    close_passed_fds(job);
    while (has_child && state.stage != STAGE_FINISHED)
        wait_for_event(&state);
    finish_job(&state);
    closep(&job->fds[STDIN_FILENO]);
    closep(&job->input_spool_fd);
}
