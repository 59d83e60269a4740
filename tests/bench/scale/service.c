#include "service.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

ExecutorClient *client;
static char *directory;
static pid_t pid;

void check_result(int r) {
    if (r < 0)
        errx(EXIT_FAILURE, "%s", client ? executor_client_error(client) : strerror(-r));
}

void service_crash(void) {
    if (pid > 0 && kill(pid, SIGKILL) == 0)
        waitpid(pid, NULL, 0);
    pid = 0;
    client = executor_client_free(client);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    return remove(path);
}

static void remove_service(void) {
    service_crash();
    nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void make_home(void) {
    if (asprintf(&directory, "%s/scale-XXXXXX", getenv("TMPDIR") ?: "/var/tmp") < 0 || !mkdtemp(directory))
        err(EXIT_FAILURE, "Cannot create a temporary directory");
    atexit(remove_service);
    char *state;
    if (asprintf(&state, "%s/state", directory) < 0)
        err(EXIT_FAILURE, "Cannot allocate the state directory's path");
    setenv("XDG_STATE_HOME", state, true);
    free(state);
    setenv("XDG_CONFIG_HOME", directory, true);
    setenv("XDG_RUNTIME_DIR", directory, true);
    unsetenv("DBUS_SESSION_BUS_ADDRESS");
    unsetenv("EXECUTORD_ADDRESS");
}

void service_start(void) {
    if (!directory)
        make_home();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    errno = posix_spawn(&pid, EXECUTORD, &actions, NULL, (char *[]){"executord", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (errno != 0)
        err(EXIT_FAILURE, "Cannot start " EXECUTORD);

    check_result(executor_client_new(NULL, &client));
    check_result(executor_client_reconnect(client, 60000000));
    check_result(executor_client_get_service(client, executor_blocking(NULL)));
}

double service_get_cpu_seconds(void) {
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        errx(EXIT_FAILURE, "Cannot read the daemon's CPU time");
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

double service_get_resident_bytes(void) {
    char path[32], line[128];
    snprintf(path, sizeof(path), "/proc/%d/statm", pid);
    FILE *file = fopen(path, "re");
    if (!file || !fgets(line, sizeof(line), file))
        err(EXIT_FAILURE, "Cannot read %s", path);
    fclose(file);
    return strtod(line + strcspn(line, " "), NULL) * getpagesize();
}
