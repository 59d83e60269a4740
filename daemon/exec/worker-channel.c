/* Reading from a Unix socket wakes its sender, even one that sleeps in read(), which would double the context
 * switches of a call. So short answers are read with MSG_PEEK at an advancing offset. They are consumed in a
 * batch, or before this thread sleeps, when the worker has a request and is awake anyway. */

#include "worker-channel.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "contract/names.h"

#define HEADER_MAX 32
#define FIRST_READ_BYTES 960
#define PEEKS_MAX 16
#define EXCERPT_MAX 60
#define START_CHECK_USEC (20 * USEC_PER_MSEC)   /* polled, since no event reports that a request was read */
#define UNOBSERVED_WAIT_USEC (5 * USEC_PER_SEC) /* for a sleeping filter to show that it reads */
#define SURPLUS_WAIT_USEC (20 * USEC_PER_MSEC)  /* for a filter that keeps running after its answer */
#define PROBE_INTERVAL_USEC_MIN 50

#define SURPLUS_FORMAT "sent more than one answer: '%.*s' followed it"
#define set_protocol_error(error, ...) (error_format(error, ERROR_WORKER_FAILED, __VA_ARGS__), -EPROTO)

typedef struct Exchange {
    WorkerChannel *channel;
    uint64_t timeout_usec, deadline;
    struct iovec unsent[2];
    Buffer *received;
    size_t scanned;
    size_t expected, header_size; /* of the answer; 0 until they are known */
    size_t length;
    int status;
} Exchange;

static int close_pair(const int fds[static 2], int r) {
    close(fds[0]);
    close(fds[1]);
    return r;
}

int worker_channel_open(WorkerChannel *channel, bool lines, int worker_fds[static 4]) {
    int request_pair[2], reply_pair[2];
    if (!lines) {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, request_pair) < 0)
            return -errno;
        if (setsockopt(request_pair[0], SOL_SOCKET, SO_PEEK_OFF, &(int){0}, sizeof(int)) < 0)
            return close_pair(request_pair, -errno);
        *channel = (WorkerChannel){.request_fd = request_pair[0], .reply_fd = request_pair[0]};
        worker_fds[3] = request_pair[1];
    } else {
        if (pipe2(request_pair, O_CLOEXEC) < 0)
            return -errno;
        if (pipe2(reply_pair, O_CLOEXEC) < 0)
            return close_pair(request_pair, -errno);
        *channel = (WorkerChannel){.lines = true, .request_fd = request_pair[1], .reply_fd = reply_pair[0]};
        worker_fds[0] = request_pair[0];
        worker_fds[1] = reply_pair[1];
    }
    channel->is_starting = true;
    worker_probe_init(&channel->probe, worker_fds[lines ? 0 : 3]);
    fcntl(channel->request_fd, F_SETFL, O_NONBLOCK);
    fcntl(channel->reply_fd, F_SETFL, O_NONBLOCK);
    return 0;
}

static int poll_until(struct pollfd *fds, nfds_t count, uint64_t deadline) {
    struct timespec timeout = timespec_from_usec(usec_sub(deadline, now_usec(CLOCK_MONOTONIC)));
    return ppoll(fds, count, deadline == USEC_INFINITY ? NULL : &timeout, NULL);
}

static void drop_peeked(WorkerChannel *channel) {
    char discarded[PEEKS_MAX * FIRST_READ_BYTES];
    if (TAKE(channel->peek_count, 0) > 0)
        recv(channel->reply_fd, discarded, TAKE(channel->peeked_bytes, 0), 0);
}

void worker_channel_close(WorkerChannel *channel, uint64_t deadline) {
    worker_probe_clear(&channel->probe);
    drop_peeked(channel);
    if (channel->lines)
        close(channel->request_fd);
    else
        shutdown(channel->request_fd, SHUT_WR);
    poll_until(&(struct pollfd){.fd = channel->reply_fd}, 1, deadline);
    close(channel->reply_fd);
}

static int get_excerpt_length(size_t size) {
    return size < EXCERPT_MAX ? (int)size : EXCERPT_MAX;
}

int frame_parse_header(const char *data, size_t size, int *ret_status, size_t *ret_length, Error *error) {
    static const char terminators[] = {' ', '\n'};
    uint64_t fields[2] = {};
    size_t offset = 0;

    for (size_t field = 0; field < ELEMENTSOF(fields); field++, offset++) {
        size_t start = offset;
        for (; offset < size && offset < HEADER_MAX && isdigit((unsigned char)data[offset]); offset++)
            if (fields[field] <= UINT32_MAX)
                fields[field] = fields[field] * 10 + (uint64_t)(data[offset] - '0');
        if (offset == size)
            return 0;
        if (offset == start || data[offset] != terminators[field] || fields[0] > INT32_MAX)
            return set_protocol_error(
                error, "answered '%.*s', which does not start with \"STATUS LENGTH\" and a newline",
                get_excerpt_length(size), data);
    }
    if (fields[1] > PAYLOAD_BYTES_MAX)
        return set_protocol_error(error, "announced a reply above the limit of %u bytes", PAYLOAD_BYTES_MAX);

    *ret_status = (int)fields[0];
    *ret_length = fields[1];
    return (int)offset;
}

/* Returns the size of the whole answer, or 0 while that is not known. */
static ssize_t parse_answer_size(Exchange *exchange, Error *error) {
    const Buffer *received = exchange->received;
    if (exchange->channel->lines) {
        const char *end =
            memchr(received->data + exchange->scanned, '\n', received->size - exchange->scanned);
        exchange->scanned = received->size;
        exchange->length = end ? (size_t)(end - received->data) : received->size;
        if (exchange->length > PAYLOAD_BYTES_MAX)
            return set_protocol_error(error, "answered with a line above the limit of %u bytes",
                                      PAYLOAD_BYTES_MAX);
        return end ? (ssize_t)exchange->length + 1 : 0;
    }

    if (exchange->header_size == 0) {
        int r =
            frame_parse_header(received->data, received->size, &exchange->status, &exchange->length, error);
        if (r <= 0)
            return r;
        exchange->header_size = (size_t)r;
    }
    return (ssize_t)(exchange->header_size + exchange->length);
}

static bool is_sent(const Exchange *exchange) {
    return exchange->unsent[0].iov_len + exchange->unsent[1].iov_len == 0;
}

static bool has_read_request(const Exchange *exchange) {
    int unread = 0;
    ioctl(exchange->channel->request_fd, exchange->channel->lines ? FIONREAD : SIOCOUTQ, &unread);
    return is_sent(exchange) && unread == 0;
}

/* Write errors are ignored, since the next read detects a worker that has exited. */
static void send_available(Exchange *exchange) {
    ssize_t sent = writev(exchange->channel->request_fd, exchange->unsent, ELEMENTSOF(exchange->unsent));
    for (size_t i = 0; sent > 0 && i < ELEMENTSOF(exchange->unsent); i++) {
        struct iovec *part = &exchange->unsent[i];
        size_t sent_bytes = (size_t)sent < part->iov_len ? (size_t)sent : part->iov_len;
        if (sent_bytes > 0)
            *part = (struct iovec){(char *)part->iov_base + sent_bytes, part->iov_len - sent_bytes};
        sent -= (ssize_t)sent_bytes;
    }
}

/* Returns 0 if there is nothing yet. */
static int receive_available(void *userdata) {
    Exchange *exchange = userdata;
    Buffer *received = exchange->received;
    size_t expected = exchange->expected;
    size_t capacity =
        expected > received->size ? expected - received->size + 1 : received->size + FIRST_READ_BYTES;
    if (buffer_reserve(received, capacity) < 0)
        return -ENOMEM;

    WorkerChannel *channel = exchange->channel;
    bool should_peek = !channel->lines && received->size == 0;
    if (!should_peek)
        drop_peeked(channel);
    ssize_t size = should_peek ? recv(channel->reply_fd, received->data, FIRST_READ_BYTES, MSG_PEEK)
                               : read(channel->reply_fd, received->data + received->size, capacity);
    if (size > 0) {
        channel->peeked_bytes += should_peek ? (size_t)size : 0;
        channel->peek_count += should_peek;
        received->size += (size_t)size;
        received->data[received->size] = '\0';
        return 1;
    }
    if (size < 0 && errno == EAGAIN)
        return 0;

    /* A socket that is closed with data unread resets its peer. */
    bool unread = size < 0 || !has_read_request(exchange);
    return unread && received->size == 0 ? -ENOTCONN : -EPIPE;
}

uint64_t worker_channel_get_start_timeout(const WorkerChannel *channel, uint64_t timeout_usec) {
    return MAX(timeout_usec, channel->start_usec);
}

static void mark_started(WorkerChannel *channel) {
    if (TAKE(channel->is_starting, false) && channel->has_started)
        *channel->has_started = true;
}

static int await_worker(Exchange *exchange, struct pollfd *fds, nfds_t count) {
    WorkerChannel *channel = exchange->channel;
    drop_peeked(channel);
    while (channel->is_starting) {
        if (has_read_request(exchange)) {
            mark_started(channel);
            exchange->deadline = deadline_after(exchange->timeout_usec);
        } else if (now_usec(CLOCK_MONOTONIC) >= exchange->deadline) {
            return -ETIME;
        } else if (poll_until(fds, count, deadline_after(START_CHECK_USEC)) != 0) {
            return 0;
        }
    }
    return poll_until(fds, count, exchange->deadline) == 0 ? -ETIMEDOUT : 0;
}

/* A filter may answer a long request while still reading it, so this sends and receives concurrently. Returns
 * 1 once more of the answer has arrived. */
static int receive_more(Exchange *exchange) {
    WorkerChannel *channel = exchange->channel;
    struct pollfd fds[] = {{channel->reply_fd, POLLIN}, {channel->request_fd, POLLOUT}};
    int r = 0;
    while (r == 0) {
        bool sending = !is_sent(exchange) && !(fds[1].revents & POLLERR);
        if (!sending && !channel->is_starting && now_usec(CLOCK_MONOTONIC) < exchange->deadline)
            r = spinner_run(&channel->spinner, receive_available, exchange);
        if (r == 0)
            r = await_worker(exchange, fds, sending ? 2 : 1);
        if (r == 0 && sending && fds[1].revents)
            send_available(exchange);
        if (r == 0 && fds[0].revents)
            r = receive_available(exchange);
    }
    return r;
}

static int run_exchange(Exchange *exchange, Error *error) {
    if (exchange->channel->peek_count == PEEKS_MAX)
        drop_peeked(exchange->channel);
    send_available(exchange);

    while (exchange->expected == 0 || exchange->received->size < exchange->expected) {
        int r = receive_more(exchange);
        ssize_t expected = r < 0 ? r : parse_answer_size(exchange, error);
        if (expected < 0)
            return (int)expected;
        exchange->expected = (size_t)expected;
    }

    size_t excess = exchange->received->size - exchange->expected;
    if (excess > 0)
        return set_protocol_error(error, SURPLUS_FORMAT, get_excerpt_length(excess),
                                  exchange->received->data + exchange->expected);
    if (!has_read_request(exchange))
        return set_protocol_error(error, "sent '%.*s' before it had read the whole request",
                                  get_excerpt_length(exchange->received->size), exchange->received->data);
    return 0;
}

/* Reads the start of any output beyond the last answer. Returns its length. */
static int read_surplus(WorkerChannel *channel, char out[static EXCERPT_MAX]) {
    int available_bytes = 0;
    ioctl(channel->reply_fd, FIONREAD, &available_bytes);
    if ((size_t)available_bytes <= channel->peeked_bytes)
        return 0;

    drop_peeked(channel);
    ssize_t size = read(channel->reply_fd, out, EXCERPT_MAX);
    return (int)MAX(size, 0);
}

static int check_no_surplus(WorkerChannel *channel, Error *error) {
    char surplus[EXCERPT_MAX];
    int size = read_surplus(channel, surplus);
    return size == 0 ? 0 : set_protocol_error(error, "sent '%.*s', without a pending request", size, surplus);
}

int worker_channel_probe(WorkerChannel *channel, Error *error) {
    ProbeState state = worker_probe_get_state(&channel->probe);
    int r = check_no_surplus(channel, error);
    if (r < 0)
        return r;
    return poll(&(struct pollfd){.fd = channel->reply_fd}, 1, 0) > 0 ? -ENOTCONN : (int)state;
}

/* Sleeps between two probes, increasing *interval_usec. Returns false once the filter has written or exited.
 */
static bool pause_probing(const WorkerChannel *channel, uint64_t *interval_usec) {
    *interval_usec = MIN(*interval_usec + *interval_usec / 4 + PROBE_INTERVAL_USEC_MIN, START_CHECK_USEC);
    return poll_until(&(struct pollfd){channel->reply_fd, POLLIN}, 1, deadline_after(*interval_usec)) <= 0;
}

/* A line carries no request id, so a filter gets a request only once it blocks reading. A banner, or a second
 * line for the previous request, is then already in the pipe and is detected as surplus. */
static void await_reading(WorkerChannel *channel, uint64_t deadline) {
    uint64_t interval_usec = 0, limit = deadline_after(UNOBSERVED_WAIT_USEC);
    ProbeState state;
    while ((state = worker_probe_get_state(&channel->probe)) != PROBE_READING) {
        bool was_seen = channel->probe.reader_tid != 0;
        uint64_t now = now_usec(CLOCK_MONOTONIC);
        if (!was_seen && (state == PROBE_UNKNOWN || (state != PROBE_RUNNING && now >= limit))) {
            channel->is_unobservable = true;
            return;
        }
        if (now >= deadline || (was_seen && now >= limit) || !pause_probing(channel, &interval_usec))
            return;
    }
}

static int has_reader_blocked(void *userdata) {
    WorkerChannel *channel = userdata;
    ProbeState state = worker_probe_get_reader_state(&channel->probe);
    channel->is_reading = state == PROBE_READING;
    return state != PROBE_RUNNING;
}

/* A filter that prints two lines in two writes must fail this request, not succeed with half its answer. */
static int check_single_line(WorkerChannel *channel, Error *error) {
    if (!has_reader_blocked(channel) && !spinner_run(&channel->probe_spinner, has_reader_blocked, channel)) {
        uint64_t interval_usec = 0, deadline = deadline_after(SURPLUS_WAIT_USEC);
        while (pause_probing(channel, &interval_usec) && !has_reader_blocked(channel) &&
               now_usec(CLOCK_MONOTONIC) < deadline)
            ;
    }

    char surplus[EXCERPT_MAX];
    int size = read_surplus(channel, surplus);
    return size == 0 ? 0 : set_protocol_error(error, SURPLUS_FORMAT, size, surplus);
}

int worker_channel_exchange(WorkerChannel *channel, const Buffer *request, uint64_t timeout_usec,
                            Buffer *reply, int *ret_status, Error *error) {
    uint64_t deadline = deadline_after(
        channel->is_starting ? worker_channel_get_start_timeout(channel, timeout_usec) : timeout_usec);
    if (channel->lines && !channel->is_reading && !channel->is_unobservable)
        await_reading(channel, deadline);
    int r = check_no_surplus(channel, error);
    if (r < 0)
        return r;

    char header[HEADER_MAX];
    struct iovec body = {request->data, request->size};
    Exchange exchange = {
        .channel = channel,
        .timeout_usec = timeout_usec,
        .deadline = deadline,
        .unsent = {body, {"\n", 1}},
        .received = reply,
    };
    if (!channel->lines) {
        exchange.unsent[0] =
            (struct iovec){header, (size_t)snprintf(header, sizeof(header), "%zu\n", request->size)};
        exchange.unsent[1] = body;
    }

    r = run_exchange(&exchange, error);
    if (r >= 0 && channel->lines)
        r = check_single_line(channel, error);
    if (r < 0)
        return r;
    mark_started(channel);

    memmove(reply->data, reply->data + exchange.header_size, exchange.length);
    reply->size = exchange.length;
    reply->data[reply->size] = '\0';
    *ret_status = exchange.status;
    return 0;
}
