#include "worker-output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "basic/cleanup.h"

int worker_output_open(WorkerOutput *output, RunnerJob *job) {
    int ends[2];
    *output = (WorkerOutput){.pipe_fd = -1};
    job->worker_output.is_present = true;
    job->worker_output.pipe_fd = job->worker_output.counter_fd = -1;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    job->worker_output.pipe_fd = ends[0];
    output->pipe_fd = ends[1];

    /* The owner matters to a worker that opens /dev/stderr. */
    if (fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0 ||
        (job->credentials && fchown(ends[1], job->credentials->uid, job->credentials->gid) < 0))
        return -errno;
    for (int number = STDOUT_FILENO; number <= STDERR_FILENO; number++)
        if (job->fds[number] < 0 && (job->fds[number] = fcntl(ends[1], F_DUPFD_CLOEXEC, 0)) < 0)
            return -errno;

    int r = output_counter_new(&output->counter);
    if (r < 0)
        return r;
    job->worker_output.counter_fd = r;
    return 0;
}

void worker_output_close(WorkerOutput *output) {
    closep(&output->pipe_fd);
    output->counter = output_counter_unmap(output->counter);
}

void worker_output_begin_request(WorkerOutput *output) {
    output->request_position = output_counter_get_position(output->counter, output->pipe_fd);
}

void worker_output_trim_tail(WorkerOutput *output, RunnerOutput *tail) {
    uint64_t size = output_counter_get_position(output->counter, output->pipe_fd) - output->request_position;
    if (size >= tail->size)
        return;
    memmove(tail->data, tail->data + tail->size - size, size);
    tail->size = size;
}
