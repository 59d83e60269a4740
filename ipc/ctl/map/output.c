/* Prints the output of finished tasks. Small outputs are coalesced into one write. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/io.h"
#include "connection/reply.h"
#include "connection/service.h"
#include "contract/task-state.h"
#include "format/allocation.h"
#include "format/json-records.h"
#include "format/json.h"
#include "format/messages.h"
#include "format/values.h"
#include "map.h"
#include "options/global-options.h"

#define CHUNK_BYTES (128 * 1024)

/* Escapes take up to 6 bytes for one, and json-c holds less than 2 GiB. */
#define JSON_STREAM_BYTES_MAX (256U << 20)

/* After a fatal signal, the longest wait for a slow reader. */
#define WRITE_TIMEOUT_MSEC 1000

void output_abort(Map *map, int error) {
    map->output.is_muted = true;
    map_request_stop(map, STOP_OUTPUT);
    progress_hide(map);
    map_record_failure(map, error == EPIPE ? EXIT_SIGNAL_BASE + SIGPIPE
                                           : print_error("Cannot write the output: %s.", strerror(error)));
}

/* Returns false, with output.is_muted set, if a signal requires the map to stop. */
static bool await_writable(Map *map, int fd) {
    struct pollfd events[] = {{.fd = fd, .events = POLLOUT}, {.fd = map->loop.signal_fd, .events = POLLIN}};
    while (!map->output.is_muted) {
        int ready = poll(events, ELEMENTSOF(events), map->loop.fatal_signal_count ? WRITE_TIMEOUT_MSEC : -1);
        if (ready < 0 || events[1].revents)
            map_handle_signals(map);
        if (map->loop.fatal_signal_count > 0 && !map->loop.is_stopping) {
            map->output.deadline_usec =
                map->output.deadline_usec ?: deadline_after(WRITE_TIMEOUT_MSEC * USEC_PER_MSEC);
            map->output.is_muted = now_usec(CLOCK_MONOTONIC) > map->output.deadline_usec;
        }
        map->output.is_muted = map->output.is_muted || ready == 0 ||
                               map->loop.fatal_signal_count > (map->options.is_observer ? 0 : 1);
        if (ready > 0 && events[0].revents)
            break;
    }
    return !map->output.is_muted;
}

/* Writes at most PIPE_BUF bytes at a time except to a regular file, so that no write blocks signal handling.
 */
void output_flush(Map *map) {
    const char *data = map->output.buffer.data;
    size_t size = TAKE(map->output.buffer.size, 0);
    int fd = map->output.buffer_fd;
    if (size == 0 || map->output.is_muted)
        return;

    struct stat status;
    size_t step = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? size : PIPE_BUF;
    if (fd == STDERR_FILENO || !S_ISREG(status.st_mode))
        progress_hide(map);
    if (isatty(fd))
        map->output.has_partial_line = data[size - 1] != '\n';
    while (size > 0 && await_writable(map, fd)) {
        ssize_t n = write(fd, data, size < step ? size : step);
        if (n < 0 && errno != EAGAIN)
            output_abort(map, errno);
        data += n > 0 ? n : 0;
        size -= n > 0 ? (size_t)n : 0;
    }
}

void output_prepare_message(Map *map) {
    output_flush(map);
    progress_hide(map);
}

static void append_output(Map *map, int fd, const void *data, size_t size) {
    if (fd != map->output.buffer_fd || map->output.buffer.size >= CHUNK_BYTES)
        output_flush(map);
    map->output.buffer_fd = fd;
    check_oom(buffer_append(&map->output.buffer, data, size));
}

char *output_format_tag(const Map *map, const TaskRows *rows) {
    if (!map->options.tag)
        return NULL;
    _cleanup_(buffer_clear) Buffer raw = {};
    for (size_t i = 0; i < rows->count; i++)
        for (char *const *field = rows->first[i].fields; *field; field++)
            check_oom(buffer_printf(&raw, "%s%s", raw.data ? " " : "", *field));
    _cleanup_free_ char *text = escape_text(raw.data ?: "");
    char *tag;
    check_oom(asprintf(&tag, "%s\t", text));
    return tag;
}

typedef struct Stream {
    int target;
    ExecutorBytes bytes;
    ExecutorReply *file; /* set if `bytes` did not come with the result */
    const char *tag;
    bool in_line;
} Stream;

static void stream_clear(Stream *stream) {
    executor_reply_free(stream->file);
}

static void append_chunk(Map *map, Stream *stream, const char *data, size_t size) {
    while (size > 0) {
        const char *end = stream->tag ? memchr(data, '\n', size) : NULL;
        size_t length = end ? (size_t)(end - data) + 1 : size;
        if (stream->tag && !stream->in_line)
            append_output(map, stream->target, stream->tag, strlen(stream->tag));
        append_output(map, stream->target, data, length);
        stream->in_line = !end;
        data += length;
        size -= length;
    }
}

static void report_unreadable(Map *map, uint64_t id, const char *cause) {
    output_prepare_message(map);
    map_record_failure(map, print_error("Cannot read the output of task %" PRIu64 ": %s", id, cause));
}

/* Appends up to `end`, or to the end of the file. */
static void append_file(Map *map, uint64_t id, Stream *stream, int fd, off_t *offset, off_t end) {
    static char chunk[CHUNK_BYTES];
    ssize_t n = 0;
    while (!map->output.is_muted && (n = pread(fd, chunk, MIN(end - *offset, CHUNK_BYTES), *offset)) > 0) {
        append_chunk(map, stream, chunk, (size_t)n);
        *offset += n;
    }
    if (n < 0)
        report_unreadable(map, id, strerror(errno));
}

void output_print_lines(Map *map, uint64_t id, int stream, const char *tag, int fd, off_t *offset,
                        off_t end) {
    append_file(map, id, &(Stream){STDOUT_FILENO + stream, .tag = tag}, fd, offset, end);
}

static void append_stream(Map *map, uint64_t id, Stream *stream, off_t offset) {
    if (stream->bytes.size > (size_t)offset)
        append_chunk(map, stream, (const char *)stream->bytes.data + offset, stream->bytes.size - offset);
    if (stream->file)
        append_file(map, id, stream, stream->file->fd, &offset, INT64_MAX);
    if (stream->tag && stream->in_line)
        append_output(map, stream->target, "\n", 1);
}

static int open_stream(Map *map, uint64_t id, Stream *stream) {
    if (stream->bytes.data)
        return 0;
    if (global.connection.host) {
        report_unreadable(map, id, "it is too long to pass from another host; use `executorctl logs` there.");
        return 0;
    }
    int r = (stream->target == STDOUT_FILENO
                 ? executor_client_open_output
                 : executor_client_open_error_output)(map->client, id, executor_blocking(&stream->file));
    if (r < 0 && !connection_was_lost(r))
        report_unreadable(map, id, executor_client_error(map->client));
    return connection_was_lost(r) ? r : 0;
}

/* NULL, for JSON's null, if it is too long to hold. */
static json_object *json_from_stream(Map *map, uint64_t id, const Stream *stream) {
    _cleanup_(buffer_clear) Buffer all = {};
    if (stream->bytes.data)
        return json_from_bytes(stream->bytes.data, stream->bytes.size);
    if (!stream->file)
        return NULL;
    int r = read_to_end(stream->file->fd, JSON_STREAM_BYTES_MAX, &all);
    if (r < 0)
        report_unreadable(map, id,
                          r == -EFBIG ? "--json takes 256 MiB; use `executorctl logs`." : strerror(-r));
    return r < 0 ? NULL : json_from_bytes(all.data, all.size);
}

static int print_json(Map *map, uint64_t id, const Stream *output, const Stream *errors) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_get_task(map->client, id, executor_blocking(&reply));
    progress_hide(map);
    if (r != 0 || !await_writable(map, STDOUT_FILENO))
        return r;
    json_print(json_set(json_set(json_from_task(reply->tasks), "Output", json_from_stream(map, id, output)),
                        "ErrorOutput", json_from_stream(map, id, errors)));
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    int error = errno;
    __fpurge(stdout);
    clearerr(stdout);
    output_abort(map, error);
    return 0;
}

int output_print_task(Map *map, const TaskRows *rows) {
    const ExecutorItemResult *result = rows->first;
    if (map->output.is_muted || (result->output_bytes == 0 && !global.json))
        return 0;
    _cleanup_free_ char *tag = output_format_tag(map, rows);
    _cleanup_(stream_clear) Stream output = {STDOUT_FILENO, result->output, .tag = tag},
                                   errors = {STDERR_FILENO, result->error_output, .tag = tag};

    /* Opens both streams before printing, so that a lost connection duplicates no output. */
    int r = open_stream(map, result->id, &output) ?: open_stream(map, result->id, &errors);
    if (r == 0 && global.json) {
        r = print_json(map, result->id, &output, &errors);
    } else if (r == 0) {
        off_t offsets[STREAM_COUNT];
        live_get_offsets(map, result, offsets);
        append_stream(map, result->id, &output, offsets[0]);
        append_stream(map, result->id, &errors, offsets[1]);
    }
    if (r == 0 && result->omitted_output_bytes > 0) {
        output_prepare_message(map);
        map_record_failure(map, print_error("The output of task %" PRIu64 " lacks %" PRIu64
                                            " bytes, omitted under OutputLimit.",
                                            result->id, result->omitted_output_bytes));
    }
    return r;
}
