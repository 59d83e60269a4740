#include "job-input.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "basic/cleanup.h"
#include "basic/input-fd.h"
#include "basic/text.h"

/* With a socket for input and SHLVL below 1, `bash -c` assumes that rshd started it, and sources ~/.bashrc.
 */
static int raise_shell_level(JobInput *input, RunnerJob *job) {
    for (const char *variable = NULL; (variable = nulstr_next(&job->environment, variable));) {
        const char *level = text_get_assigned_value(variable, "SHLVL");
        if (level && strtol(level, NULL, 10) >= 1)
            return 0;
        if (!level && nulstr_append(&input->environment, variable, strlen(variable)) < 0)
            return -ENOMEM;
    }
    int r = buffer_printf(&input->environment, "SHLVL=1%c", 0);
    if (r >= 0)
        job->environment = input->environment;
    return r;
}

static int open_unreadable(JobInput *input, RunnerJob *job) {
    int fd = input_fd_open_unreadable();
    if (fd < 0)
        return fd;
    input->unreadable_fd = job->fds[STDIN_FILENO] = fd;
    return raise_shell_level(input, job);
}

static int open_relay(JobInput *input, RunnerJob *job) {
    InputRelayConfig config = {
        .source_fd = job->fds[STDIN_FILENO],
        .spool_fd = job->input_spool_fd,
        .null_fd = STDOUT_FILENO, /* a runner's is /dev/null */
        .spool_limit = job->output_limit,
    };
    int fd = input_relay_open(&input->relay, &config);
    if (fd < 0)
        return fd;

    /* So that the command can open /dev/stdin. */
    if (fd != config.source_fd && job->credentials &&
        fchown(fd, job->credentials->uid, job->credentials->gid) < 0)
        return -errno;
    job->fds[STDIN_FILENO] = fd;
    return 0;
}

int job_input_open(JobInput *input, RunnerJob *job) {
    *input = (JobInput){.relay = INPUT_RELAY_INIT, .unreadable_fd = -1};
    if (job->fds[STDIN_FILENO] >= 0)
        return job->has_input_spool ? open_relay(input, job) : 0;
    return job->input_mode == INPUT_MODE_EMPTY ? 0 : open_unreadable(input, job);
}

/* Opening a socket by its path fails without clearing its error, so input_fd_was_read() misses that. */
static bool has_input_path(const Buffer *argv) {
    static const char *const paths[] = {"/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"};
    for (size_t i = 0; i < ELEMENTSOF(paths); i++)
        if (memmem(argv->data, argv->size, paths[i], strlen(paths[i])))
            return true;
    return false;
}

static void report_unreadable_use(int unreadable_fd, const RunnerJob *job, RunnerResult *result) {
    bool was_read = input_fd_was_read(unreadable_fd);
    if (!was_read && !has_input_path(&job->argv))
        return;
    if (job->input_mode == INPUT_MODE_FORBIDDEN)
        result->cause = CAUSE_INPUT;
    if (result->cause == CAUSE_INPUT || result->exit_code != 0)
        snprintf(result->error, sizeof(result->error),
                 "The command %s its standard input, which was not stored. Submit it with `--input -` to "
                 "store the input, or with `</dev/null` if it needs none.",
                 was_read ? "read" : "may have opened");
}

void job_input_finish(JobInput *input, const RunnerJob *job, RunnerResult *result) {
    InputRelay *relay = &input->relay;
    input_relay_close(relay);
    result->input_is_lost = relay->is_lost || relay->error < 0;
    if (relay->error < 0 && result->cause == CAUSE_NONE) {
        result->cause = CAUSE_INPUT;
        snprintf(result->error, sizeof(result->error), "Cannot read the standard input: %s",
                 strerror(-relay->error));
    }

    if (input->unreadable_fd >= 0 && result->cause == CAUSE_NONE)
        report_unreadable_use(input->unreadable_fd, job, result);
    closep(&input->unreadable_fd);
    buffer_clear(&input->environment);
}
