/* A warm worker's answer, under both protocols. */
#include "exec/worker-channel.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#include "basic/clock.h"
#include "basic/io.h"
#include "fuzz.h"

typedef struct FakeWorker {
    int fds[4];
    int request_fd, reply_fd;
    const uint8_t *answer;
    size_t size;
} FakeWorker;

static void *answer_once(void *userdata) {
    FakeWorker *worker = userdata;
    char request[16];
    require(read(worker->request_fd, request, sizeof(request)) > 0);
    write_all(worker->reply_fd, worker->answer, worker->size);
    for (size_t i = 0; i < ELEMENTSOF(worker->fds); i++)
        closep(&worker->fds[i]);
    return NULL;
}

static int run_exchange(bool lines, const uint8_t *data, size_t size, Buffer *reply, int *ret_status) {
    WorkerChannel channel;
    FakeWorker worker = {.fds = {-1, -1, -1, -1}, .answer = data, .size = size};
    require(worker_channel_open(&channel, lines, worker.fds) >= 0);
    worker.request_fd = worker.fds[lines ? STDIN_FILENO : 3];
    worker.reply_fd = worker.fds[lines ? STDOUT_FILENO : 3];

    pthread_t thread;
    Error error = {};
    require(pthread_create(&thread, NULL, answer_once, &worker) == 0);
    int r = worker_channel_exchange(&channel, &(Buffer){"?", 1}, USEC_INFINITY, reply, ret_status, &error);
    worker_channel_close(&channel, 0);
    pthread_join(thread, NULL);

    require(r == 0 || r == -EPIPE || r == -EPROTO);
    if (r == -EPROTO)
        require_error_message(r, &error);
    return r;
}

/* The result must not depend on how the header is split across reads. */
static void check_frames(const uint8_t *data, size_t size) {
    int explicit_status = 0, header = 0;
    size_t length = 0;
    for (size_t prefix_size = 0; prefix_size <= size && header == 0; prefix_size++)
        header = frame_parse_header((const char *)data, prefix_size, &explicit_status, &length, &(Error){});

    _cleanup_(buffer_clear) Buffer reply = {};
    int status;
    if (run_exchange(false, data, size, &reply, &status) < 0)
        require(header <= 0 || (size_t)header + length != size);
    else
        require(header > 0 && status == explicit_status && reply.size == length &&
                memcmp(reply.data, data + header, length) == 0);
}

static void check_lines(const uint8_t *data, size_t size) {
    const uint8_t *end = memchr(data, '\n', size);
    _cleanup_(buffer_clear) Buffer reply = {};
    int status;
    if (run_exchange(true, data, size, &reply, &status) < 0)
        require(!end || end + 1 != data + size);
    else
        require(status == 0 && data + reply.size == end && memcmp(reply.data, data, reply.size) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    signal(SIGPIPE, SIG_IGN);
    check_frames(data, size);
    check_lines(data, size);
    return 0;
}
