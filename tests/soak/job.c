/* The soak test's command and warm worker. It logs its own runs, independently of the daemon's records.
 *
 * usage: soak-job DIRECTORY LIMIT [SPEC]     without SPEC it reads specs as frames from CHANNEL_FD
 *
 * A spec is "TOKEN MAX_RUNS MILLISECONDS STATUS BYTES". Each run appends a line to DIRECTORY/runs, and holds
 * a lock on one of LIMIT bytes of a file. The kernel releases the lock however the process exits. */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHANNEL_FD 3

static bool lock_byte(int fd, int command, short type, long byte) {
    return fcntl(fd, command, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1}) == 0;
}

/* The lock on byte 0 serializes the scan, so a failure means that all `limit` slots were held at once. */
static bool acquire_slot(int fd, long limit) {
    bool acquired = false;
    lock_byte(fd, F_SETLKW, F_WRLCK, 0);
    for (long slot = 1; slot <= limit && !acquired; slot++)
        acquired = lock_byte(fd, F_SETLK, F_WRLCK, slot);
    lock_byte(fd, F_SETLK, F_UNLCK, 0);
    return acquired;
}

static int open_log(const char *name) {
    int fd = open(name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0)
        err(EXIT_FAILURE, "%s", name);
    return fd;
}

static int run_job(char *spec, long limit) {
    const char *executor = getenv("EXECUTOR_NAME") ?: "", *task = getenv("EXECUTOR_TASK_ID") ?: "0";
    const char *token = strsep(&spec, " ");
    long max_runs = strtol(spec, &spec, 10), milliseconds = strtol(spec, &spec, 10);
    long status = strtol(spec, &spec, 10), bytes = strtol(spec, &spec, 10);

    int slots_fd = open_log(executor), log_fd = open_log("runs");
    dprintf(log_fd, "%s %ld %s %s %d\n", token, max_runs, task, executor, acquire_slot(slots_fd, limit));
    printf("%*s", (int)bytes, "");
    fflush(stdout);
    usleep((useconds_t)milliseconds * 1000);
    close(log_fd);
    close(slots_fd);
    return (int)status;
}

/* The reply is the spec's token. */
static int serve_requests(long limit) {
    FILE *requests = fdopen(CHANNEL_FD, "r");
    char header[32];
    while (requests && fgets(header, sizeof(header), requests)) {
        char spec[256] = "";
        size_t size = strtoul(header, NULL, 10);
        if (size >= sizeof(spec) || fread(spec, 1, size, requests) != size)
            return EXIT_FAILURE;
        int status = run_job(spec, limit);
        dprintf(CHANNEL_FD, "%d %zu\n%s", status, strlen(spec), spec);
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    if (argc < 3 || chdir(argv[1]) < 0)
        errx(EXIT_FAILURE, "usage: soak-job DIRECTORY LIMIT [SPEC]");
    long limit = strtol(argv[2], NULL, 10);
    return argc > 3 ? run_job(argv[3], limit) : serve_requests(limit);
}
