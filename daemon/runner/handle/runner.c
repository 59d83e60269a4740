#include "runner.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/input-fd.h"
#include "basic/io.h"
#include "format-1.h"
#include "launch.h"
#include "mark.h"
#include "record-file.h"
#include "runner/protocol/job-message.h"
#include "runner/protocol/pack.h"
#include "runner/protocol/request.h"

#define EXHAUSTION_RETRY_MSEC 100

struct Runner {
    RunnerDirectory *directory;
    uint64_t id;

    /* A spawned runner has `socket_fd` and `pid`, which cannot be reused because only runner_free() reaps it.
     * An adopted one has `record_fd`, if that could be opened, and `adopted_pid` from the record. */
    int socket_fd;
    pid_t pid;
    int record_fd;
    pid_t adopted_pid;

    /* The latest job. Other threads read only `request_target`, which is task_id << 8 | serial. */
    uint64_t task_id;
    uint32_t attempt;
    uint8_t serial;
    bool is_worker;
    bool is_busy;
    _Atomic uint64_t request_target;
};

DEFINE_CLEANUP(Runner *, runner_free)

static Runner *runner_new(RunnerDirectory *directory) {
    Runner *runner = malloc(sizeof(*runner));
    if (runner)
        *runner = (Runner){.directory = directory, .socket_fd = -1, .record_fd = -1};
    return runner;
}

Runner *runner_free(Runner *runner) {
    if (!runner)
        return NULL;
    closep(&runner->socket_fd);
    closep(&runner->record_fd);
    if (runner->pid > 0 && (!runner->is_busy || runner->is_worker))
        TEMP_FAILURE_RETRY(waitpid(runner->pid, NULL, 0));
    free(runner);
    return NULL;
}

static int start_process(Runner *runner, int record_fd) {
    int socket_fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, socket_fds) < 0)
        return -errno;
    runner->socket_fd = socket_fds[0];
    pid_t pid = fd_is_in_reserve(socket_fds[0]) ? -EMFILE
                                                : launch_runner(runner->directory, socket_fds[1], record_fd);
    close(socket_fds[1]);
    if (pid < 0)
        return pid;

    runner->pid = pid;
    mark_set(pid, runner->id);
    return record_file_initialize(runner->directory, record_fd, runner->id, pid);
}

int runner_spawn(RunnerDirectory *directory, Runner **ret) {
    _cleanup_(runner_freep) Runner *runner = runner_new(directory);
    if (!runner)
        return -ENOMEM;
    _cleanup_close_ int record_fd = record_file_create(directory, &runner->id);
    if (record_fd < 0)
        return record_fd;

    int r = start_process(runner, record_fd);
    if (r < 0) {
        record_file_delete(directory, runner->id);
        return r;
    }
    *ret = TAKE_PTR(runner);
    return 0;
}

static void set_job(Runner *runner, uint64_t task_id, uint32_t attempt, uint8_t serial) {
    runner->task_id = task_id;
    runner->attempt = attempt;
    runner->serial = serial;
    atomic_store(&runner->request_target, task_id << 8 | serial);
}

/* These errors say nothing about the runner, and must not make its task lost. */
static bool is_resource_exhaustion(int r) {
    return r == -EMFILE || r == -ENFILE || r == -ENOMEM || r == -ENOLCK;
}

int runner_adopt(RunnerDirectory *directory, uint64_t runner_id, uint64_t task_id, uint32_t attempt,
                 Runner **ret) {
    _cleanup_(runner_freep) Runner *runner = runner_new(directory);
    if (!runner)
        return -ENOMEM;
    runner->id = runner_id;
    set_job(runner, task_id, attempt, SERIAL_ANY);

    RecordHeader header = {};
    runner->record_fd = record_file_open(directory, runner_id, &header);
    if (is_resource_exhaustion(runner->record_fd))
        return runner->record_fd;
    runner->adopted_pid = header.pid;
    *ret = TAKE_PTR(runner);
    return 0;
}

uint64_t runner_get_id(const Runner *runner) {
    return runner->id;
}

pid_t runner_get_pid(const Runner *runner) {
    return runner->pid;
}

bool runner_is_usable(const Runner *runner) {
    struct pollfd hangup_event = {.fd = runner->socket_fd, .events = POLLRDHUP};
    return runner->socket_fd >= 0 && poll(&hangup_event, 1, 0) <= 0;
}

static void attach_fds(struct msghdr *header, JobControl *control, const RunnerJob *job) {
    int fds[JOB_FDS_MAX];
    size_t size = job_list_fds(job, fds) * sizeof(int);
    if (size == 0)
        return;
    memcpy(CMSG_DATA(&control->header), fds, size);
    control->header.cmsg_level = SOL_SOCKET;
    control->header.cmsg_type = SCM_RIGHTS;
    control->header.cmsg_len = CMSG_LEN(size);
    header->msg_control = control;
    header->msg_controllen = CMSG_SPACE(size);
}

static int send_job(Runner *runner, const RunnerJob *job, const Buffer *message) {
    JobControl control = {.space = {}};
    for (size_t sent = 0; sent < message->size;) {
        struct iovec unsent = {message->data + sent, message->size - sent};
        struct msghdr header = {.msg_iov = &unsent, .msg_iovlen = 1};
        if (sent == 0)
            attach_fds(&header, &control, job);

        ssize_t n = TEMP_FAILURE_RETRY(sendmsg(runner->socket_fd, &header, MSG_NOSIGNAL));
        if (n < 0) {
            int r = -errno;
            if (sent > 0) /* a runner that receives a partial message discards it, and exits */
                closep(&runner->socket_fd);
            return r;
        }
        sent += (size_t)n;
    }
    return 0;
}

int runner_start(Runner *runner, const RunnerJob *job) {
    if (runner->socket_fd < 0)
        return -EPIPE;

    RunnerJob sent = *job;
    _cleanup_close_ int input_fd = -1;
    if (job->fds[STDIN_FILENO] < 0 && job->input.size > 0) {
        input_fd = input_fd_open_data("input", 0, &job->input);
        if (input_fd < 0)
            return input_fd;
        sent.fds[STDIN_FILENO] = input_fd;
    }

    uint8_t serial = runner->serial % UINT8_MAX + 1;
    _cleanup_(buffer_clear) Buffer message = {};
    int r = job_encode(&message, &sent, serial);
    if (r >= 0)
        r = send_job(runner, &sent, &message);
    if (r < 0)
        return r;
    set_job(runner, job->task_id, job->attempt, serial);
    runner->is_worker = job->worker_name;
    runner->is_busy = true;
    return 0;
}

static int receive_entry(int socket_fd, RecordEntry *ret) {
    char bytes[RECORD_ENTRY_MAX];
    size_t size = 0;

    /* A read() that blocked here would be woken spuriously when the runner reads the job. */
    poll(&(struct pollfd){.fd = socket_fd, .events = POLLIN}, 1, -1);
    do {
        ssize_t n = TEMP_FAILURE_RETRY(read(socket_fd, bytes + size, sizeof(bytes) - size));
        if (n <= 0)
            return -ECONNRESET;
        size += (size_t)n;
    } while (size < unpack_size_prefix(bytes, size));
    return record_entry_decode(RECORD_VERSION, bytes, size, ret);
}

static int recover_entry(const Runner *runner, RecordEntry *ret) {
    for (;;) {
        RecordHeader header = {};
        _cleanup_close_ int fd = record_file_open(runner->directory, runner->id, &header);
        int r = fd < 0 ? fd : record_file_wait_for_entry(fd, header.version, ret);
        if (r >= 0 && header.version == 1)
            format_1_complete_result(runner->directory, ret->task_id, &ret->result);
        if (!is_resource_exhaustion(r))
            return r;
        poll(NULL, 0, EXHAUSTION_RETRY_MSEC);
    }
}

static const char *describe_vanished_cause(int r) {
    switch (r) {
    case 0:
        return "Its runner was killed";
    case -ENOENT:
        return "Its runner's record is missing, as after a restart of the machine";
    case -ESTALE:
        return "The machine went down";
    case -EPROTONOSUPPORT:
        return "Its runner's record is of a later release";
    default:
        return "Its runner's record is damaged";
    }
}

/* A vanished command's output file is still readable, and counts against HistoryBytes. */
static void find_output(const Runner *runner, int stream, RunnerOutput *output) {
    char name[OUTPUT_NAME_MAX];
    struct stat status;
    if (fstatat(runner->directory->output_fd, output_format_file_name(name, runner->task_id, stream), &status,
                0) < 0)
        return;
    output->size = (uint64_t)status.st_size;
    output->in_file = true;
}

int runner_wait(Runner *runner, RunnerResult *ret) {
    RecordEntry entry = {};
    int r = runner->socket_fd >= 0 ? receive_entry(runner->socket_fd, &entry) : -ENOTCONN;
    if (r < 0) {
        closep(&runner->socket_fd);
        r = recover_entry(runner, &entry);
    }
    runner->is_busy = false;

    if (r >= 0) {
        if (entry.phase == PHASE_UNUSED || entry.task_id != runner->task_id ||
            entry.attempt != runner->attempt)
            return 0;
        if (entry.phase == PHASE_FINISHED) {
            *ret = entry.result;
            return 1;
        }
    }

    if (r != -ESTALE)
        mark_kill_all(&runner->id, 1);
    *ret = (RunnerResult){.cause = CAUSE_VANISHED, .exit_code = -1, .finish_time = now_usec(CLOCK_REALTIME)};
    snprintf(ret->error, sizeof(ret->error), "%s", describe_vanished_cause(r));
    for (int stream = 0; stream < STREAM_COUNT && !runner->is_worker; stream++)
        find_output(runner, stream, &ret->output[stream]);
    return 1;
}

bool runner_poll_result(Runner *runner, uint64_t usec) {
    struct timespec timeout = timespec_from_usec(usec);
    return ppoll(&(struct pollfd){.fd = runner->socket_fd, .events = POLLIN}, 1, &timeout, NULL) > 0;
}

static int send_request(Runner *runner, RunnerRequest request) {
    uint64_t request_target = atomic_load(&runner->request_target);
    if (request_target >> 8 != request.task_id || (runner->pid == 0 && runner->record_fd < 0))
        return 0;
    request.serial = (uint8_t)request_target;

    siginfo_t info = runner_request_encode(&request);
    if (runner->pid == 0)
        return record_file_signal_runner(runner->record_fd, runner->adopted_pid, RUNNER_REQUEST_SIGNAL,
                                         &info);
    return syscall(SYS_rt_sigqueueinfo, runner->pid, RUNNER_REQUEST_SIGNAL, &info) < 0 && errno != ESRCH
               ? -errno
               : 0;
}

int runner_terminate(Runner *runner, uint64_t task_id, TaskCause cause) {
    return send_request(runner, (RunnerRequest){.task_id = task_id, .argument = (uint8_t)cause});
}

int runner_kill(Runner *runner, uint64_t task_id, int signal) {
    if (signal <= 0 || signal >= NSIG)
        return -EINVAL;
    return send_request(runner,
                        (RunnerRequest){.task_id = task_id, .is_kill = true, .argument = (uint8_t)signal});
}
