#include "input-relay.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "cleanup.h"

#define CHUNK_SIZE ((size_t)64 * 1024)

static size_t get_unread_size(int fd) {
    int size = 0;
    ioctl(fd, FIONREAD, &size);
    return (size_t)size;
}

/* Sets `is_lost`, and frees the space of the incomplete spool. */
static void discard_spool(InputRelay *relay) {
    if (!TAKE(relay->is_lost, true) && ftruncate(relay->config.spool_fd, 0) == 0)
        relay->replay_offset = relay->spool_size = 0;
}

/* These move `size` bytes from the source to the spool, or discard them if `is_lost`. */
static void consume_socket(InputRelay *relay, size_t size) {
    char data[CHUNK_SIZE];
    ssize_t n = recv(relay->config.source_fd, data, size, MSG_DONTWAIT);
    if (!relay->is_lost && n == (ssize_t)size &&
        pwrite(relay->config.spool_fd, data, size, relay->spool_size) == n)
        relay->spool_size += n;
    else
        discard_spool(relay);
}

static void consume_pipe(InputRelay *relay, size_t size) {
    while (size > 0 && !relay->is_lost) {
        loff_t offset = relay->spool_size;
        ssize_t n =
            splice(relay->config.source_fd, NULL, relay->config.spool_fd, &offset, size, SPLICE_F_NONBLOCK);
        if (n <= 0) {
            discard_spool(relay);
            break;
        }
        relay->spool_size += n;
        size -= (size_t)n;
    }
    if (size > 0)
        splice(relay->config.source_fd, NULL, relay->config.null_fd, NULL, size, SPLICE_F_NONBLOCK);
}

static void consume_source(InputRelay *relay, size_t size) {
    if (size == 0)
        return;
    if ((uint64_t)relay->spool_size + size > relay->config.spool_limit)
        discard_spool(relay);
    if (relay->is_socket)
        consume_socket(relay, size);
    else
        consume_pipe(relay, size);
    relay->replay_offset = relay->spool_size;
}

/* These fill the empty pipe. They return the number of bytes, 0 at the end of the input, or -1 with errno. */
static ssize_t replay_spool(InputRelay *relay) {
    loff_t offset = relay->replay_offset;
    ssize_t n = splice(relay->config.spool_fd, &offset, relay->write_fd, NULL, CHUNK_SIZE, SPLICE_F_NONBLOCK);
    relay->replay_offset = offset;
    return n;
}

static ssize_t peek_source(InputRelay *relay) {
    char data[CHUNK_SIZE];
    ssize_t n = relay->is_socket
                    ? recv(relay->config.source_fd, data, sizeof(data), MSG_PEEK | MSG_DONTWAIT)
                    : tee(relay->config.source_fd, relay->write_fd, CHUNK_SIZE, SPLICE_F_NONBLOCK);
    if (n > 0 && relay->is_socket)
        n = write(relay->write_fd, data, (size_t)n);
    return n;
}

/* Empties the pipe, and consumes the bytes that the command has read. Returns true if it has read none. */
static bool end_step(InputRelay *relay) {
    size_t step_size = TAKE(relay->step_size, 0);
    if (step_size == 0)
        return false;
    ssize_t n = splice(relay->read_fd, NULL, relay->config.null_fd, NULL, step_size, SPLICE_F_NONBLOCK);
    size_t unread_size = (size_t)MAX(n, 0);
    if (relay->is_peeked)
        consume_source(relay, step_size - unread_size);
    else
        relay->replay_offset -= (off_t)unread_size;
    return unread_size == step_size;
}

/* F_SETPIPE_SZ rounds up to a power of two of at least one page. If it fails, steps are smaller. */
static void resize_pipe(const InputRelay *relay, size_t available_size) {
    size_t size = CHUNK_SIZE;
    while (size > PIPE_BUF && size > available_size)
        size /= 2;
    fcntl(relay->write_fd, F_SETPIPE_SZ, (int)size);
}

void input_relay_transfer(InputRelay *relay) {
    /* A pipe that is writable before any read was not full, and only a single buffer is sure to fill it. */
    bool is_unread = end_step(relay);
    relay->is_peeked = relay->replay_offset >= relay->spool_size;
    size_t available_size = relay->is_peeked ? get_unread_size(relay->config.source_fd)
                                             : (size_t)(relay->spool_size - relay->replay_offset);
    resize_pipe(relay, is_unread ? 0 : available_size);

    ssize_t n = relay->is_peeked ? peek_source(relay) : replay_spool(relay);
    relay->step_size = (size_t)MAX(n, 0);
    relay->is_source_empty = n < 0 && errno == EAGAIN;
    if (n > 0 || relay->is_source_empty)
        return;
    relay->error = n < 0 ? -errno : 0;
    closep(&relay->write_fd);
}

struct pollfd input_relay_get_event(const InputRelay *relay) {
    return relay->is_source_empty ? (struct pollfd){.fd = relay->config.source_fd, .events = POLLIN}
                                  : (struct pollfd){.fd = relay->write_fd, .events = POLLOUT};
}

static bool has_pending_error(int fd) {
    struct pollfd event = {.fd = fd};
    return poll(&event, 1, 0) > 0 && (event.revents & POLLERR);
}

static int open_pipe(InputRelay *relay) {
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) < 0)
        return -errno;
    relay->read_fd = pipe_fds[0];
    relay->write_fd = pipe_fds[1];
    return fcntl(relay->write_fd, F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
}

int input_relay_open(InputRelay *relay, const InputRelayConfig *config) {
    *relay = INPUT_RELAY_INIT;
    relay->config = *config;

    struct stat spool;
    if (fstat(config->spool_fd, &spool) < 0)
        return -errno;
    relay->spool_size = spool.st_size;

    /* A pipe cannot preserve message boundaries or a pending error, so such a source is not relayed. */
    int type = SOCK_STREAM;
    relay->is_socket =
        getsockopt(config->source_fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) == 0;
    relay->is_lost = type != SOCK_STREAM;
    if (relay->is_lost || (relay->spool_size == 0 && has_pending_error(config->source_fd)))
        return config->source_fd;

    int r = open_pipe(relay);
    if (r < 0)
        return r;
    input_relay_transfer(relay);
    if (relay->error == 0 || relay->spool_size > 0)
        return relay->read_fd;
    relay->error = 0;
    return config->source_fd;
}

void input_relay_close(InputRelay *relay) {
    end_step(relay);
    closep(&relay->read_fd);
    closep(&relay->write_fd);
    relay->is_source_empty = false;
}
