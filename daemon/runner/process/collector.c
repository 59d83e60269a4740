#include "collector.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "runner/protocol/programs.h"

#define BUFFER_USEC (50 * USEC_PER_MSEC)
#define READ_SIZE (64 << 10)

/* A command that writes line by line would wake the runner for each line. So after a read of less than
 * PIPE_BUF, the pipes fill for this long. */
#define PAUSE_USEC USEC_PER_MSEC

/* Pipe capacity is limited per user, so a pipe is enlarged only after LARGE_OUTPUT_SIZE bytes. */
#define LARGE_OUTPUT_SIZE (4 << 20)
#define LARGE_PIPE_SIZE (1 << 20)

static int open_pipe(Collector *collector, const RunnerJob *job, int stream, int *ret_write_fd) {
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) < 0)
        return -errno;
    collector->pipes[stream] = pipe_fds[0];
    collector->write_ends[stream] = *ret_write_fd = pipe_fds[1];

    /* So that the command can open /dev/stdout. */
    if (job->credentials && fchown(pipe_fds[1], job->credentials->uid, job->credentials->gid) < 0)
        return -errno;
    return fcntl(pipe_fds[0], F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
}

static int take_worker_pipe(Collector *collector, const RunnerJob *job) {
    _cleanup_close_ int counter_fd = job->worker_output.counter_fd;
    collector->pipes[STREAM_OUTPUT] = job->worker_output.pipe_fd;
    collector->write_ends[STREAM_OUTPUT] = fcntl(job->fds[STDERR_FILENO], F_DUPFD_CLOEXEC, 0);
    return collector->write_ends[STREAM_OUTPUT] < 0 ? -errno
                                                    : output_counter_map(counter_fd, &collector->counter);
}

int collector_open(Collector *collector, RunnerJob *job, RunnerResult *result) {
    *collector = (Collector){
        .pipes = {-1, -1},
        .write_ends = {-1, -1},
        .buffer_deadline = deadline_after(BUFFER_USEC),
        .log = {.name = job->worker_name, .tail = &result->output[STREAM_OUTPUT]},
    };
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        Output *output = &collector->outputs[stream];
        *output = output_init(RUNNER_FD_OUTPUT_DIRECTORY, job->task_id, stream, job->output_limit,
                              &result->output[stream]);
        if (job->attempt > 1 && !job->worker_name)
            output_truncate_old_file(output);
    }

    if (job->worker_output.is_present)
        return take_worker_pipe(collector, job);

    int *out = &job->fds[STDOUT_FILENO], *error = &job->fds[STDERR_FILENO];
    bool collects_stdout = *out < 0;
    int r = collects_stdout ? open_pipe(collector, job, STREAM_OUTPUT, out) : 0;
    if (r < 0 || *error >= 0)
        return r;
    if (job->separate_stderr && !job->worker_name)
        return open_pipe(collector, job, STREAM_ERROR, error);
    if (!collects_stdout)
        return open_pipe(collector, job, STREAM_OUTPUT, error);
    *error = *out;
    return 0;
}

static size_t read_pipe(Collector *collector, int stream) {
    Output *output = &collector->outputs[stream];
    int fd = collector->pipes[stream];
    if (output->received_size >= LARGE_OUTPUT_SIZE && !TAKE(collector->is_enlarged[stream], true))
        fcntl(fd, F_SETPIPE_SZ, LARGE_PIPE_SIZE);

    size_t spliced_size = output_splice(output, fd);
    if (spliced_size > 0)
        return spliced_size;

    static char data[READ_SIZE];
    ssize_t n = collector->counter ? output_counter_read(collector->counter, fd, data, sizeof(data))
                                   : read(fd, data, sizeof(data));
    if (n <= 0)
        return 0;
    if (collector->log.name)
        worker_log_append(&collector->log, data, (size_t)n);
    else
        output_append(output, data, (size_t)n);
    return (size_t)n;
}

int collector_get_poll_fd(const Collector *collector, int stream, uint64_t now) {
    return now < collector->pause_deadline ? -1 : collector->pipes[stream];
}

void collector_read(Collector *collector, int stream, uint64_t now) {
    if (read_pipe(collector, stream) < PIPE_BUF && !collector->log.name)
        collector->pause_deadline = now + PAUSE_USEC;
}

uint64_t collector_flush_due(Collector *collector, uint64_t now) {
    if (collector->log.name) {
        worker_log_flush(&collector->log);
        return worker_log_get_deadline(&collector->log);
    }

    uint64_t deadline = now < collector->pause_deadline ? collector->pause_deadline : USEC_INFINITY;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        if (!output_is_buffered(&collector->outputs[stream]))
            continue;
        if (now < collector->buffer_deadline)
            return MIN(deadline, collector->buffer_deadline);
        output_move_to_file(&collector->outputs[stream]);
    }
    return deadline;
}

/* The write end may have been passed to a process outside the job, so this reads only what FIONREAD reports,
 * and does not wait for end of file. */
static void drain_pipe(Collector *collector, int stream) {
    int unread_size = 0;
    if (collector->pipes[stream] >= 0)
        ioctl(collector->pipes[stream], FIONREAD, &unread_size);
    for (size_t remaining_size = (size_t)unread_size, n;
         remaining_size > 0 && (n = read_pipe(collector, stream)) > 0;)
        remaining_size -= MIN(n, remaining_size);
    closep(&collector->pipes[stream]);
    closep(&collector->write_ends[stream]);
}

int collector_finish(Collector *collector) {
    int error = 0;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        drain_pipe(collector, stream);
        int r = output_finish(&collector->outputs[stream]);
        error = error ?: r;
    }
    output_counter_unmap(collector->counter);
    worker_log_finish(&collector->log);
    return error;
}
