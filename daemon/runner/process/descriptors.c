#include "descriptors.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/select.h>
#include <unistd.h>

static int install_extra_fds(const RunnerJob *job) {
    ExtraDescriptor extra[EXTRA_FDS_MAX];
    memcpy(extra, job->extra_fds, job->extra_fd_count * sizeof(*extra));

    for (size_t i = 0; i < job->extra_fd_count; i++) {
        /* The number may be in use for a descriptor that has yet to be installed. */
        for (size_t j = i + 1; j < job->extra_fd_count; j++)
            if (extra[j].fd == extra[i].number && (extra[j].fd = fcntl(extra[j].fd, F_DUPFD_CLOEXEC, 0)) < 0)
                return -1;
        if (dup2(extra[i].fd, extra[i].number) < 0 || fcntl(extra[i].number, F_SETFD, 0) < 0)
            return -1;
    }
    return 0;
}

int descriptors_install(const RunnerJob *job) {
    for (int i = 0; i < RUNNER_JOB_FDS; i++)
        if (job->fds[i] >= 0 && dup2(job->fds[i], i) < 0)
            return -1;
    if (job->extra_fd_count == 0)
        return 0;

    /* The caller's numbers may be above the runner's soft limit. */
    struct rlimit file_limit;
    if (getrlimit(RLIMIT_NOFILE, &file_limit) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){file_limit.rlim_max, file_limit.rlim_max}) < 0 ||
        install_extra_fds(job) < 0)
        return -1;
    return setrlimit(RLIMIT_NOFILE, &file_limit);
}

static bool is_extra_number(const RunnerJob *job, int fd) {
    for (size_t i = 0; i < job->extra_fd_count; i++)
        if (job->extra_fds[i].number == fd)
            return true;
    return false;
}

void descriptors_close_others(const RunnerJob *job) {
    int first = job->fds[RUNNER_JOB_FDS - 1] >= 0 ? RUNNER_JOB_FDS : RUNNER_JOB_FDS - 1, end = first;
    for (size_t i = 0; i < job->extra_fd_count; i++)
        end = MAX(end, job->extra_fds[i].number + 1);

    /* The runner's own are below its soft limit. */
    for (int fd = first; fd < MIN(end, FD_SETSIZE); fd++)
        if (!is_extra_number(job, fd))
            close(fd);
    closefrom(end);
}
