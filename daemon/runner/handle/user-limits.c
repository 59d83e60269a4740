#include "user-limits.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "basic/cleanup.h"
#include "basic/io.h"

static pid_t spawn_limits_program(const RunnerDirectory *directory, const char *user, int output_fd) {
    _cleanup_(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", directory->limits_program_fd);

    pid_t pid = 0;
    int error = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    error = error ?: posix_spawn_file_actions_addfchdir_np(&actions, directory->records_fd);
    error =
        error
            ?: posix_spawn(&pid, path, &actions, NULL, (char *[]){LIMITS_NAME, (char *)user, NULL}, environ);
    return error != 0 ? -error : pid;
}

int runner_directory_get_user_limits(const RunnerDirectory *directory, const char *user, UserLimits *ret) {
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) < 0)
        return -errno;
    _cleanup_close_ int read_fd = pipe_fds[0];
    pid_t pid = spawn_limits_program(directory, user, pipe_fds[1]);
    close(pipe_fds[1]);
    if (pid < 0)
        return pid;

    int r = read_exactly(read_fd, ret, sizeof(*ret));
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return r == -ENODATA ? -EPERM : r;
}
