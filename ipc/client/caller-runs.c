#include "caller-runs.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "basic/clock.h"
#include "basic/io.h"
#include "basic/text.h"
#include "contract/process-attributes.h"
#include "contract/settings.h"
#include "contract/task-state.h"
#include "local-input.h"
#include "local-processes.h"
#include "signal-proxy.h"

/* The state that the attempts of one command share. */
typedef struct LocalRun {
    const LocalCommand *command;
    char **argv, **environment;
    ExitType exit_type;
    LocalInput input;
    SignalProxy proxy;
    int termination_signal; /* the last termination signal that the proxy received, or 0 */
} LocalRun;

static void notify_running(const LocalCommand *command, pid_t pid) {
    if (command->options.on_running_here)
        command->options.on_running_here(pid, command->options.userdata);
}

static bool has_timeout(const LocalCommand *command) {
    return command->options.timeout_usec != 0 && command->options.timeout_usec != USEC_INFINITY;
}

static _Noreturn void exit_child(const char *description, int status) {
    const char *cause = strerrordesc_np(errno);
    char name[256], line[512];
    int length = snprintf(line, sizeof(line), "%s: %s\n",
                          text_escape(name, sizeof(name), description, strlen(description)), cause);
    write_all(STDERR_FILENO, line, (size_t)length);
    _exit(status);
}

static void reset_signals(void) {
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && (action.sa_handler != SIG_IGN || number == SIGPIPE))
            signal(number, SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}

/* Gives each descriptor its number, and closes all others above 2. */
static void install_descriptors(const LocalRun *run) {
    ExtraDescriptor descriptors[3 + EXTRA_FDS_MAX];
    size_t count = run->command->descriptor_count;
    memcpy(descriptors, run->command->descriptors, count * sizeof(*descriptors));
    descriptors[STDIN_FILENO].fd = run->input.fd;

    int highest = STDERR_FILENO;
    for (size_t i = 0; i < count; i++) {
        int number = descriptors[i].number, fd = descriptors[i].fd;
        if (fd < 0)
            continue;
        for (size_t later = i + 1; later < count; later++)
            if (descriptors[later].fd == number && (descriptors[later].fd = fcntl(number, F_DUPFD, 3)) < 0)
                exit_child("dup", EXIT_OTHER_FAILURE);
        if (dup2(fd, number) < 0 || fcntl(number, F_SETFD, 0) < 0)
            exit_child("dup2", EXIT_OTHER_FAILURE);
        highest = number > highest ? number : highest;
    }

    for (int fd = 3; fd < highest; fd++) {
        size_t i = 3;
        while (i < count && descriptors[i].number != fd)
            i++;
        if (i == count)
            close(fd);
    }
    closefrom(highest + 1);
}

/* After fork(), so it takes no lock and allocates nothing. */
static _Noreturn void exec_command(const LocalRun *run, const LocalProcesses *processes) {
    const LocalCommand *command = run->command;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    local_processes_join(processes);
    if (has_timeout(command))
        setpgid(0, 0);
    reset_signals();
    install_descriptors(run);
    if (command->options.has_umask)
        umask(command->options.umask);
    if (command->directory && chdir(command->directory) < 0)
        exit_child(command->directory, EXIT_CANNOT_EXECUTE);
    if (command->options.environment || command->options.inherited_environment)
        environ = run->environment;
    execvp(run->argv[0], run->argv);
    exit_child(run->argv[0], errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

/* Signals stay blocked until the child has reset the caller's handlers, which would consume them. */
static int start_command(const LocalRun *run, LocalProcesses *processes) {
    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    processes->command_pid = fork();
    if (processes->command_pid == 0)
        exec_command(run, processes);
    int r = processes->command_pid < 0 ? -errno : 0;
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return r;
}

static bool is_termination_signal(int signal) {
    return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM;
}

/* Waits for a child without reaping it. si_pid is 0 if something else has reaped it. */
static siginfo_t get_exit_status(pid_t pid) {
    siginfo_t status = {};
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)pid, &status, WEXITED | WNOWAIT));
    return status;
}

static bool is_running(pid_t pid) {
    siginfo_t status = {};
    return waitid(P_PID, (id_t)pid, &status, WEXITED | WNOWAIT | WNOHANG) == 0 && status.si_pid == 0;
}

/* `events` are those of the proxy and of the input. */
static void handle_events(LocalRun *run, const LocalProcesses *processes,
                          const struct pollfd events[static 2]) {
    if (events[1].revents)
        input_relay_transfer(&run->input.relay);
    if (!events[0].revents)
        return;

    ProxiedSignal signal = signal_proxy_read(&run->proxy);
    if (is_termination_signal(signal.number) || signal.number == SIGKILL)
        run->termination_signal = signal.number;
    if (!signal.is_from_terminal || has_timeout(run->command))
        local_processes_send_signal(processes, signal.number);
}

/* Returns false at the deadline. */
static bool wait_for_command(LocalRun *run, const LocalProcesses *processes, uint64_t deadline) {
    _cleanup_close_ int pidfd = pidfd_open(processes->command_pid, 0); /* a seccomp filter may deny it */
    uint64_t interval = pidfd >= 0 ? USEC_PER_DAY : 10 * USEC_PER_MSEC;
    while (is_running(processes->command_pid)) {
        uint64_t usec = usec_sub(deadline, now_usec(CLOCK_MONOTONIC));
        if (usec == 0)
            return false;
        struct pollfd events[] = {{.fd = run->proxy.fd, .events = POLLIN},
                                  input_relay_get_event(&run->input.relay),
                                  {.fd = pidfd, .events = POLLIN}};
        struct timespec span = timespec_from_usec(usec < interval ? usec : interval);
        ppoll(events, ELEMENTSOF(events), &span, NULL);
        handle_events(run, processes, events);
    }
    return true;
}

/* Returns false at the deadline. It also stops waiting once the proxy is asked to end them. */
static bool wait_for_descendants(LocalRun *run, const LocalProcesses *processes, uint64_t deadline) {
    if (local_processes_find(processes) == 0)
        return true;
    if (run->proxy.pid == 0) {
        run->proxy = signal_proxy_start();
        notify_running(run->command, run->proxy.pid);
    }

    while (run->termination_signal == 0) {
        struct pollfd events[] = {{.fd = run->proxy.fd, .events = POLLIN},
                                  input_relay_get_event(&run->input.relay)};
        if (local_processes_wait(processes, deadline, events))
            break;
        if (now_usec(CLOCK_MONOTONIC) >= deadline)
            return false;
        handle_events(run, processes, events);
    }
    return true;
}

/* Returns once the attempt has ended, with the command reaped. */
static void supervise_attempt(LocalRun *run, const LocalProcesses *processes, ExecutorReply *reply) {
    const LocalCommand *command = run->command;
    pid_t pid = processes->command_pid;
    uint64_t deadline = deadline_after(command->options.timeout_usec ?: USEC_INFINITY);
    if (has_timeout(command))
        setpgid(pid, pid);
    if (command->options.proxy_signals)
        run->proxy = signal_proxy_start();
    notify_running(command, run->proxy.pid ?: pid);

    bool is_before_deadline = wait_for_command(run, processes, deadline);
    siginfo_t status = is_before_deadline ? get_exit_status(pid) : (siginfo_t){};
    int exit_code = status.si_code == CLD_EXITED ? status.si_status : -1;
    int signal = status.si_code == CLD_EXITED ? 0 : status.si_status;
    bool is_terminated = is_termination_signal(signal) || run->termination_signal != 0;
    if (is_before_deadline && !is_terminated && run->exit_type == EXIT_TYPE_SESSION) {
        is_before_deadline = wait_for_descendants(run, processes, deadline);
        is_terminated = run->termination_signal != 0;
        signal = run->termination_signal ?: signal;
    }
    if (!is_before_deadline || (is_terminated && run->exit_type == EXIT_TYPE_SESSION))
        local_processes_terminate(processes, setting_table[SETTING_KILL_GRACE].initial);
    notify_running(command, 0);
    signal_proxy_stop(&run->proxy);
    waitpid(pid, NULL, WNOHANG);

    TaskState state = !is_before_deadline             ? TASK_TIMED_OUT
                      : status.si_pid == 0            ? TASK_LOST
                      : exit_code == 0 && signal == 0 ? TASK_SUCCEEDED
                                                      : TASK_FAILED;
    reply->state = (ExecutorTaskState)state;
    reply->code = task_get_exit_status(state, exit_code, signal);
}

/* Writes to the command's standard error, since there is no task with an Error property. */
static void print_error(const LocalCommand *command, const char *line) {
    int fd = command->descriptors[STDERR_FILENO].fd;
    write_all(fd >= 0 ? fd : STDERR_FILENO, line, strlen(line));
}

/* Returns 1 if the attempt failed and may be retried, 0 if not, or a negative errno. */
static int run_attempt(LocalRun *run, ExecutorReply *reply) {
    int r = local_input_open(&run->input);
    if (r < 0)
        return r;
    LocalProcesses processes = local_processes_create();
    r = start_command(run, &processes);
    if (r >= 0)
        supervise_attempt(run, &processes, reply);

    if (!local_input_close(&run->input))
        return r < 0 ? r
                     : reply->code != 0 && run->termination_signal == 0 &&
                           !is_termination_signal(reply->code - EXIT_SIGNAL_BASE);
    print_error(run->command, "The command read its standard input, which was not given. Use `--input -`.\n");
    if (reply->code == 0) {
        reply->state = EXECUTOR_TASK_FAILED;
        reply->code = task_get_exit_status(TASK_FAILED, 0, 0);
    }
    return 0;
}

/* Returns false if a signal handler interrupted the sleep, which cancels the remaining attempts. */
static bool sleep_before_retry(uint32_t attempts) {
    struct timespec span = timespec_from_usec(get_backoff_usec(attempts));
    return nanosleep(&span, NULL) == 0;
}

static bool is_overridden(const char *variable, const Buffer *environment) {
    size_t length = strcspn(variable, "=") + 1;
    for (const char *entry = NULL; (entry = nulstr_next(environment, entry));)
        if (strncmp(entry, variable, length) == 0)
            return true;
    return false;
}

/* The inherited variables, and over them the explicit ones, of which the last of a name counts. */
static char **merge_environment(const LocalCommand *command, Request *request) {
    _cleanup_(buffer_clear) Buffer all = {}, merged = {};
    if (buffer_append(&all, command->inherited_environment.data, command->inherited_environment.size) < 0 ||
        buffer_append(&all, command->environment.data, command->environment.size) < 0)
        return NULL;
    for (const char *entry = NULL; (entry = nulstr_next(&all, entry));) {
        size_t end = (size_t)(entry - all.data) + strlen(entry) + 1;
        if (!is_overridden(entry, &(Buffer){all.data + end, all.size - end}) &&
            nulstr_append(&merged, entry, strlen(entry)) < 0)
            return NULL;
    }
    return request_copy_nulstr(request, merged.data, merged.size);
}

/* sd_bus_call() dispatches no other reply meanwhile, so commands start in the order of their submission. */
static ExitType get_exit_type(const LocalCommand *command, Connection *connection) {
    _cleanup_free_ char *name = NULL;
    if (command->exit_type >= 0)
        return (ExitType)command->exit_type;
    while (connection->bus &&
           sd_bus_get_property_string(connection->bus, connection->owner, command->executor_path,
                                      EXECUTOR_INTERFACE, "ExitType", NULL, &name) == -EINTR)
        ;
    return name && strcmp(name, exit_type_names[EXIT_TYPE_MAIN]) == 0 ? EXIT_TYPE_MAIN : EXIT_TYPE_SESSION;
}

void caller_runs_execute(const LocalCommand *command, Connection *connection, Request *request) {
    LocalRun run = {
        .command = command,
        .argv = request_copy_nulstr(request, command->argv.data, command->argv.size),
        .environment = merge_environment(command, request),
        .proxy = {.fd = -1},
        .exit_type = get_exit_type(command, connection),
        .input = local_input_create(command),
    };
    ExecutorReply *reply = &request->reply;
    *reply = (ExecutorReply){.message = "", .fd = -1, .ran_here = true};

    int r = !run.argv || !run.environment ? -ENOMEM : run.argv[0] ? 1 : -EINVAL;
    for (uint32_t failures = 0; r > 0; failures++) {
        r = run_attempt(&run, reply);
        if (r <= 0 || failures == command->options.retries)
            break;
        if (local_input_is_lost(&run.input))
            print_error(command, "The command is not retried: its standard input was too large to keep.\n");
        if (local_input_is_lost(&run.input) || !sleep_before_retry(failures + 1))
            break;
    }
    local_input_clear(&run.input);
    if (r < 0) {
        char message[128];
        snprintf(message, sizeof(message), "The executor is full, and the command cannot start here: %s.",
                 strerror(-r));
        request_fail(request, -EIO, message);
    }
}
