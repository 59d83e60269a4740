#include "launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>

#include "basic/cleanup.h"

#define PASSED_FD_COUNT (RUNNER_FD_END - RUNNER_FD_SOCKET)

/* Duplicates at or above RUNNER_FD_END, so that no dup2() overwrites the source of a later one. */
typedef struct FdCopies {
    int fds[PASSED_FD_COUNT];
    int count;
} FdCopies;

static void fd_copies_close(FdCopies *copies) {
    for (int i = 0; i < copies->count; i++)
        close(copies->fds[i]);
}

/* Like posix_spawn() itself, these return 0 or a positive errno. */
static int pass_fd(posix_spawn_file_actions_t *actions, FdCopies *copies, int fd, int target_fd) {
    if (fd < RUNNER_FD_END) {
        fd = fcntl(fd, F_DUPFD_CLOEXEC, RUNNER_FD_END);
        if (fd < 0)
            return errno;
        copies->fds[copies->count++] = fd;
    }
    return posix_spawn_file_actions_adddup2(actions, fd, target_fd);
}

static int set_attributes(posix_spawnattr_t *attributes) {
    /* sigfillset() omits the C library's own signals, which posix_spawn() would then leave ignored. */
    sigset_t all;
    memset(&all, 0xff, sizeof(all));
    int error = posix_spawnattr_setsigdefault(attributes, &all);
    error = error ?: posix_spawnattr_setsigmask(attributes, &all);
    short flags = POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID;
    return error ?: posix_spawnattr_setflags(attributes, flags);
}

pid_t launch_runner(const RunnerDirectory *directory, int socket_fd, int record_fd) {
    const int source_fds[RUNNER_FD_END] = {
        [RUNNER_FD_SOCKET] = socket_fd,
        [RUNNER_FD_RECORD] = record_fd,
        [RUNNER_FD_OUTPUT_DIRECTORY] = directory->output_fd,
        [RUNNER_FD_PROGRAM] = directory->program_fd,
    };
    _cleanup_(fd_copies_close) FdCopies copies = {};
    _cleanup_(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    _cleanup_(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);

    int error = set_attributes(&attributes);
    for (int target_fd = RUNNER_FD_SOCKET; error == 0 && target_fd < RUNNER_FD_END; target_fd++)
        error = pass_fd(&actions, &copies, source_fds[target_fd], target_fd);
    error = error ?: posix_spawn_file_actions_addclosefrom_np(&actions, RUNNER_FD_END);
    error = error ?: posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    error = error ?: posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    if (error != 0)
        return -error;

    /* By descriptor, since an upgrade may have put another release's runner at the path. */
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", RUNNER_FD_PROGRAM);
    pid_t pid;
    error = posix_spawn(&pid, path, &actions, &attributes, (char *[]){RUNNER_NAME, NULL}, environ);
    return error != 0 ? -error : pid;
}
