/* Concurrent clients serialize on a lock on LOG_FILE, so later ones connect to the daemon that the first
 * started. The daemon's own LOCK_FILE excludes a daemon that was started in another way.
 *
 * The daemon resets the attributes that it inherits, but cannot undo a lowered hard limit, a raised nice
 * value or no_new_privs. The first less restricted client therefore restarts it; running tasks survive that.
 */
#include "start-daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/io.h"
#include "basic/strv.h"
#include "contract/names.h"
#include "contract/paths.h"
#include "daemon-attributes.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "options/task-options.h"

#define LOG_FILE "executord.log"
#define LOG_BYTES_MAX (1 << 20)
#define LOCK_TIMEOUT_USEC (30 * USEC_PER_SEC)
#define POLL_INTERVAL_USEC (50 * USEC_PER_MSEC)
#define EXIT_CHECK_USEC (5 * USEC_PER_MSEC)

/* The caller frees the path. */
static char *find_daemon(void) {
    static const char *const relative_paths[] = {"executord", "../../daemon/executord"};
    _cleanup_free_ char *self = realpath("/proc/self/exe", NULL);
    for (size_t i = 0; self && i < ELEMENTSOF(relative_paths); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%.*s/%s", (int)(strrchr(self, '/') - self), self, relative_paths[i]);
        if (access(path, X_OK) == 0)
            return realpath(path, NULL);
    }
    return NULL;
}

/* Returns the socket, and appends NOTIFY_SOCKET to `environment`. */
static int open_notify_socket(char ***environment) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof(address);
    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(sa_family_t)) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        return -errno;

    char variable[sizeof(address) + 32];
    snprintf(variable, sizeof(variable), "NOTIFY_SOCKET=@%s", address.sun_path + 1);
    check_oom(strv_append(environment, variable));
    return TAKE_FD(fd);
}

static _Noreturn void exec_daemon(char *program, char **environment, int log_fd) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);

    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (setsid() >= 0 && dup2(null, STDIN_FILENO) >= 0 && dup2(log_fd, STDOUT_FILENO) >= 0 &&
        dup2(log_fd, STDERR_FILENO) >= 0 && chdir("/") >= 0) {
        closefrom(3);
        daemon_reset_attributes();
        execve(program, (char *[]){program, "--user", NULL}, environment);
    }
    dprintf(STDERR_FILENO, "Cannot start %s: %s.\n", program, strerror(errno));
    _exit(EXIT_FAILURE);
}

/* Returns when `pid` sends READY=1 or exits. There is no timeout, because checking a large store can take
 * minutes. */
static void await_readiness(int notify_fd, pid_t pid) {
    struct pollfd event = {.fd = notify_fd, .events = POLLIN};
    char text[4096] = {};
    while (!strstr(text, "READY=1") && waitpid(pid, NULL, WNOHANG) == 0) {
        bool is_readable = poll(&event, 1, POLL_INTERVAL_USEC / USEC_PER_MSEC) > 0;
        ssize_t size = is_readable ? read(notify_fd, text, sizeof(text) - 1) : 0;
        text[size > 0 ? size : 0] = '\0';
    }
}

static int spawn_daemon(char *program, int log_fd) {
    _cleanup_strv_free_ char **environment = daemon_make_environment();
    _cleanup_close_ int notify_fd = open_notify_socket(&environment);
    pid_t pid = notify_fd < 0 ? -1 : fork();
    if (pid < 0)
        return print_error("Cannot start %s: %s.", program, strerror(notify_fd < 0 ? -notify_fd : errno));
    if (pid == 0)
        exec_daemon(program, environment, log_fd);
    await_readiness(notify_fd, pid);
    return 0;
}

static int report_start_failure(const char *state_directory, int log_fd, off_t start) {
    char text[4096] = {};
    if (pread(log_fd, text, sizeof(text) - 1, start) > 0)
        for (char *rest = text, *line; (line = strtok_r(rest, "\n", &rest));)
            print_message("%s", line);
    return print_error("executord did not start. Its log is %s/" LOG_FILE ".", state_directory);
}

/* Opens the log, and returns it locked. */
static int open_log(const char *state_directory) {
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/" LOG_FILE, state_directory);
    int r = make_directories(state_directory, 0700);
    if (r < 0)
        return r;
    _cleanup_close_ int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return fd < 0 || flock(fd, LOCK_EX) < 0 ? -errno : TAKE_FD(fd);
}

/* Returns the pid that holds LOCK_FILE, 0 if it is in another PID namespace, or -1 if there is none. */
static pid_t get_lock_owner(const char *state_directory) {
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/" LOCK_FILE, state_directory);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};
    return fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? MAX(lock.l_pid, 0) : -1;
}

/* A daemon that holds LOCK_FILE and does not listen is starting or stopping. Waits up to LOCK_TIMEOUT_USEC
 * for either to complete. */
static int connect_to_lock_owner(ExecutorClient *client, const char *state_directory) {
    uint64_t deadline = deadline_after(LOCK_TIMEOUT_USEC);
    int r = executor_client_reconnect(client, 0);
    while (r == -ECONNREFUSED && get_lock_owner(state_directory) >= 0 && now_usec(CLOCK_MONOTONIC) < deadline)
        r = executor_client_reconnect(client, POLL_INTERVAL_USEC);
    return r;
}

static bool should_replace_daemon(Restrictions restrictions) {
    return restrictions.daemon_only && !restrictions.has_caller_only;
}

/* SIGUSR2 acts like `systemctl restart`: running tasks continue, and clients wait for the next daemon. */
static void stop_for_restart(const char *state_directory, pid_t pid) {
    uint64_t deadline = deadline_after(LOCK_TIMEOUT_USEC);
    struct timespec interval = timespec_from_usec(EXIT_CHECK_USEC);
    kill(pid, SIGUSR2);
    while (get_lock_owner(state_directory) == pid && now_usec(CLOCK_MONOTONIC) < deadline)
        nanosleep(&interval, NULL);
}

static int start_under_lock(ExecutorClient *client, const char *state_directory, int log_fd) {
    int r = connect_to_lock_owner(client, state_directory);
    pid_t owner_pid = get_lock_owner(state_directory);
    bool replaces = r == 0 && owner_pid > 0 && should_replace_daemon(daemon_compare_restrictions(owner_pid));
    if (r != -ECONNREFUSED && !replaces)
        return r;

    _cleanup_free_ char *program = find_daemon();
    if (!program)
        return print_error(
            "executord is not running, and is not installed beside executorctl. Install or start it.");

    if (replaces)
        stop_for_restart(state_directory, owner_pid);

    off_t start = lseek(log_fd, 0, SEEK_END);
    if (start > LOG_BYTES_MAX && ftruncate(log_fd, 0) == 0)
        start = 0;

    /* The daemon gets a separate open file description, or it would keep the flock() if this process were
     * killed. */
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", log_fd);
    _cleanup_close_ int unlocked = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    r = spawn_daemon(program, unlocked);
    if (r == 0)
        r = connect_to_lock_owner(client, state_directory);
    return r == -ECONNREFUSED ? report_start_failure(state_directory, log_fd, start) : r;
}

static bool unit_is_masked(void) {
    _cleanup_free_ char *config = NULL;
    if (directory_get_path(DIRECTORY_CONFIG, false, &config) < 0)
        return false;
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%.*s/systemd/user/" SERVICE_UNIT, (int)(strrchr(config, '/') - config),
             config);
    _cleanup_free_ char *target = realpath(path, NULL);
    return target && strcmp(target, "/dev/null") == 0;
}

int start_daemon(ExecutorClient *client) {
    if (unit_is_masked())
        return print_error(
            "executord is not running, and its unit is masked. `systemctl --user unmask executord` "
            "lets it start.");
    _cleanup_free_ char *state_directory = NULL;
    if (directory_get_path(DIRECTORY_STATE, false, &state_directory) < 0)
        return print_error("executord needs a directory for its state. Set HOME or XDG_STATE_HOME.");
    _cleanup_close_ int log_fd = open_log(state_directory);
    if (log_fd < 0)
        return print_error("Cannot write to %s: %s. Set XDG_STATE_HOME to a directory of your own.",
                           state_directory, strerror(-log_fd));
    return start_under_lock(client, state_directory, log_fd);
}

int replace_restricted_daemon(ExecutorClient *client) {
    _cleanup_free_ char *state_directory = NULL;
    pid_t pid = directory_get_path(DIRECTORY_STATE, false, &state_directory) < 0
                    ? -1
                    : get_lock_owner(state_directory);
    Restrictions restrictions = pid > 0 ? daemon_compare_restrictions(pid) : (Restrictions){};
    if (should_replace_daemon(restrictions))
        return start_daemon(client);
    if (restrictions.daemon_only && task_options_has_context_check())
        return print_error(
            "executord was started with %s, which the task would get too. Run `executorctl status` "
            "from an unrestricted shell to restart it, or give --no-context-check.",
            restrictions.daemon_only);
    return 0;
}
