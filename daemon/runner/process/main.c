/* executord-runner: runs the jobs that it receives on its socket, one at a time, until the socket closes.
 *
 * It starts with every signal blocked and at its default action, so nothing that is sent early is lost, and
 * a broken pipe is only an error. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "basic/cleanup.h"
#include "basic/io.h"
#include "log.h"
#include "runner/protocol/job-message.h"
#include "runner/protocol/pack.h"
#include "runner/protocol/record.h"
#include "runner/protocol/request.h"
#include "supervisor.h"
#include "user.h"

#define INITIAL_READ_SIZE (16U << 10)
#define MMAP_THRESHOLD_SIZE (64 << 10)

typedef struct Message {
    Buffer bytes;
    int fds[JOB_FDS_MAX];
    size_t fd_count;
} Message;

static int open_signal_fd(bool is_idle) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    if (!is_idle) {
        sigaddset(&signals, SIGCHLD);
        sigaddset(&signals, RUNNER_REQUEST_SIGNAL);
    }
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

static int set_up_process(void) {
    prctl(PR_SET_NAME, RUNNER_NAME);
    umask(0077);
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_SIZE); /* so that a large job's memory is unmapped */

    close(RUNNER_FD_PROGRAM);
    for (int fd = RUNNER_FD_SOCKET; fd < RUNNER_FD_PROGRAM; fd++)
        if (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
            return -errno;
    if (fcntl(STDERR_FILENO, F_GETFD) < 0 && dup2(STDOUT_FILENO, STDERR_FILENO) < 0)
        return -errno;

    if (lower_open_files_limit() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || chdir("/") < 0)
        return -errno;
    return 0;
}

/* Returns 0, -ENODATA if the daemon disconnected before it had sent a whole message, or another negative
 * errno. */
static int receive_message(Message *message) {
    Buffer *bytes = &message->bytes;
    int r = buffer_reserve(bytes, INITIAL_READ_SIZE);
    if (r < 0)
        return r;

    JobControl control;
    struct msghdr header = {
        .msg_iov = &(struct iovec){bytes->data, INITIAL_READ_SIZE},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };
    ssize_t n = recvmsg(RUNNER_FD_SOCKET, &header, MSG_CMSG_CLOEXEC);
    if (n <= 0)
        return n == 0 || errno == ECONNRESET ? -ENODATA : -errno;
    if (header.msg_controllen > 0) {
        message->fd_count = MIN((control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int), JOB_FDS_MAX);
        memcpy(message->fds, CMSG_DATA(&control.header), message->fd_count * sizeof(int));
    }
    bytes->size = (size_t)n;

    size_t size = unpack_size_prefix(bytes->data, bytes->size);
    if (size > JOB_MESSAGE_MAX || size < bytes->size)
        return -EBADMSG;
    r = buffer_reserve(bytes, size - bytes->size);
    if (r >= 0)
        r = read_exactly(RUNNER_FD_SOCKET, bytes->data + bytes->size, size - bytes->size);
    bytes->size = size;
    return r;
}

static int run_job(Supervisor *supervisor, const Message *message) {
    DecodedJob decoded;
    int r = job_decode(message->bytes.data, message->bytes.size, message->fds, message->fd_count, &decoded);
    if (r < 0)
        return r;

    RunnerJob *job = &decoded.job;
    char bytes[RECORD_ENTRY_MAX];
    RecordEntry entry = {.task_id = job->task_id, .attempt = job->attempt, .phase = PHASE_STARTED};
    supervisor->failure->exit_code = 0;
    r = supervisor_write_record(bytes, record_entry_encode(bytes, &entry));
    if (r < 0)
        start_failure_set(supervisor->failure, "record the start of", job->argv.data, -r);

    supervisor_run_job(supervisor, job, decoded.serial, &entry.result);

    /* Either the record or the socket suffices. If both writes fail, the job counts as vanished. */
    entry.phase = PHASE_FINISHED;
    size_t size = record_entry_encode(bytes, &entry);
    supervisor_write_record(bytes, size);
    if (write_all(RUNNER_FD_SOCKET, bytes, size) < 0)
        supervisor->must_exit = true;
    return 0;
}

static int serve_jobs(void) {
    int r = set_up_process();
    if (r < 0)
        return r;

    _cleanup_close_ int stop_fd = open_signal_fd(true);
    Supervisor supervisor = {
        .signal_fd = open_signal_fd(false),
        .failure =
            mmap(NULL, sizeof(StartFailure), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
    };
    if (stop_fd < 0 || supervisor.signal_fd < 0 || supervisor.failure == MAP_FAILED)
        return -errno;

    while (!supervisor.must_exit && r >= 0) {
        struct pollfd fds[] = {{.fd = stop_fd, .events = POLLIN}, {.fd = RUNNER_FD_SOCKET, .events = POLLIN}};
        if (TEMP_FAILURE_RETRY(poll(fds, ELEMENTSOF(fds), -1)) < 0)
            return -errno;
        if (fds[0].revents)
            break;

        Message message = {};
        r = receive_message(&message);
        if (r >= 0)
            r = run_job(&supervisor, &message);
        buffer_clear(&message.bytes);
    }
    return r == -ENODATA ? 0 : r;
}

int main(void) {
    struct stat socket;
    if (fstat(RUNNER_FD_SOCKET, &socket) < 0 || !S_ISSOCK(socket.st_mode)) {
        fputs(RUNNER_NAME ": This program is for executord to start. Use executorctl.\n", stderr);
        return EXIT_FAILURE;
    }

    int r = serve_jobs();
    if (r < 0)
        log_line(RUNNER_NAME, strerror(-r), strlen(strerror(-r)));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
