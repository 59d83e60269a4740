#include "run-descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "basic/cleanup.h"

/* On disk, since a pipe may carry more than fits in memory. Not every file system has O_TMPFILE. */
static int create_spool(const Task *task) {
    int directory_fd = task->pool->context->output_directory;
    char name[OUTPUT_NAME_MAX];
    snprintf(name, sizeof(name), "%" PRIu64 ".in", task->id);
    int fd = openat(directory_fd, name, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    unlinkat(directory_fd, name, 0);
    return fd;
}

static int examine_input(const Task *task, int fd, RunInput *input) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) {
        input->spool_fd = create_spool(task);
        if (input->spool_fd < 0)
            return input->spool_fd;
        input->has_spool = true;
    }
    input->start_offset = S_ISREG(status.st_mode) || S_ISBLK(status.st_mode) ? lseek(fd, 0, SEEK_CUR) : -1;
    input->is_examined = true;
    return 0;
}

int run_descriptors_attach(const Task *task, bool may_retry, RunnerJob *job) {
    TaskExtension *extension = task->extension;
    RunInput *input = &extension->input;
    int input_fd = extension->fds.standard[STDIN_FILENO];

    int r = 0;
    if (input->is_examined && input->start_offset >= 0)
        lseek(input_fd, input->start_offset, SEEK_SET);
    else if (!input->is_examined && may_retry && input_fd >= 0)
        r = examine_input(task, input_fd, input);

    memcpy(job->fds, extension->fds.standard, sizeof(extension->fds.standard));
    job->extra_fds = (const ExtraDescriptor *)extension->fds.extra.data;
    job->extra_fd_count = extension->fds.extra.size / sizeof(ExtraDescriptor);
    job->has_input_spool = input->has_spool;
    job->input_spool_fd = input->spool_fd;
    return r;
}
