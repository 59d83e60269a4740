#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "basic/cleanup.h"
#include "basic/io.h"

#define RING_SIZE_MAX (UINT64_C(1) << 20)
#define SPLICE_SIZE_MAX (UINT64_C(1) << 20)
#define WRITE_BACK_STEP (UINT64_C(8) << 20)

#define OPEN_FLAGS (O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC)

char *output_format_file_name(char out[static OUTPUT_NAME_MAX], uint64_t task_id, int stream) {
    snprintf(out, OUTPUT_NAME_MAX, "%" PRIu64 ".%s", task_id, stream == STREAM_ERROR ? "err" : "out");
    return out;
}

Output output_init(int directory_fd, uint64_t task_id, int stream, uint64_t limit, RunnerOutput *stored) {
    Output output = {.stored = stored, .directory_fd = directory_fd, .fd = -1};
    output.ring_size = MIN(limit / 2, RING_SIZE_MAX);
    output.head_limit = limit - output.ring_size;
    output_format_file_name(output.name, task_id, stream);
    stored->size = 0;
    stored->omitted = 0;
    stored->in_file = false;
    return output;
}

void output_truncate_old_file(Output *output) {
    int fd = openat(output->directory_fd, output->name, OPEN_FLAGS);
    if (fd >= 0)
        close(fd);
    else if (errno != ENOENT)
        output->error = -errno;
}

/* Starts write-back every WRITE_BACK_STEP bytes, so that the final fdatasync() is short. */
static void add_written_size(Output *output, size_t size) {
    output->stored->size += size;
    uint64_t dirty = output->stored->size - output->written_back_size;
    if (dirty < WRITE_BACK_STEP)
        return;
    sync_file_range(output->fd, (off_t)output->written_back_size, (off_t)dirty, SYNC_FILE_RANGE_WRITE);
    output->written_back_size = output->stored->size;
}

static void write_to_file(Output *output, const char *data, size_t size) {
    output->error = write_all(output->fd, data, size);
    if (output->error == 0)
        add_written_size(output, size);
    else
        output->stored->size = (uint64_t)MAX(lseek(output->fd, 0, SEEK_CUR), 0);
}

bool output_is_buffered(const Output *output) {
    return output->error == 0 && output->fd < 0 && output->stored->size > 0;
}

void output_move_to_file(Output *output) {
    if (output->error < 0 || output->fd >= 0)
        return;
    output->fd = openat(output->directory_fd, output->name, OPEN_FLAGS | O_CREAT, 0600);
    if (output->fd < 0) {
        output->error = -errno;
        return;
    }
    output->stored->in_file = true;
    write_to_file(output, output->stored->data, TAKE(output->stored->size, 0));
}

static void store_bytes(Output *output, const char *data, size_t size) {
    RunnerOutput *stored = output->stored;
    if (stored->size + size > sizeof(stored->data))
        output_move_to_file(output);
    if (output->error < 0 || size == 0)
        return;

    if (output->fd >= 0) {
        write_to_file(output, data, size);
        return;
    }
    memcpy(stored->data + stored->size, data, size);
    stored->size += size;
}

static uint64_t get_head_capacity(const Output *output) {
    return output->head_limit - MIN(output->received_size, output->head_limit);
}

static void append_to_ring(Output *output, const char *data, size_t size) {
    if (output->error == 0 && output->ring_size > 0 && !output->ring) {
        output->ring = malloc(output->ring_size);
        if (!output->ring)
            output->error = -ENOMEM;
    }

    size_t skipped = output->ring ? size - MIN(size, output->ring_size) : size;
    output->received_size += skipped;
    for (size_t offset = skipped; offset < size;) {
        size_t position = (output->received_size - output->head_limit) % output->ring_size;
        size_t length = MIN(size - offset, output->ring_size - position);
        memcpy(output->ring + position, data + offset, length);
        output->received_size += length;
        offset += length;
    }
}

void output_append(Output *output, const char *data, size_t size) {
    size_t head = MIN(size, get_head_capacity(output));
    store_bytes(output, data, head);
    output->received_size += head;
    if (head < size)
        append_to_ring(output, data + head, size - head);
}

size_t output_splice(Output *output, int pipe_fd) {
    size_t capacity = MIN(get_head_capacity(output), SPLICE_SIZE_MAX);
    if (output->error < 0 || output->fd < 0 || capacity == 0)
        return 0;

    /* If the error is the file's, the caller's next output_append() records it. */
    ssize_t n = splice(pipe_fd, NULL, output->fd, NULL, capacity, SPLICE_F_NONBLOCK);
    if (n <= 0)
        return 0;
    output->received_size += (size_t)n;
    add_written_size(output, (size_t)n);
    return (size_t)n;
}

static void store_tail(Output *output) {
    uint64_t tail = output->received_size - MIN(output->received_size, output->head_limit);
    if (tail > output->ring_size) {
        output->stored->omitted = tail - output->ring_size;
        char marker[80];
        snprintf(marker, sizeof(marker), "\n[executord: %" PRIu64 " bytes of output left out]\n",
                 output->stored->omitted);
        store_bytes(output, marker, strlen(marker));
    }
    if (!output->ring)
        return;

    size_t next = tail % output->ring_size;
    if (tail >= output->ring_size)
        store_bytes(output, output->ring + next, output->ring_size - next);
    store_bytes(output, output->ring, next);
}

int output_finish(Output *output) {
    store_tail(output);
    free(TAKE_PTR(output->ring));

    if (output->fd >= 0 && (fdatasync(output->fd) < 0 || fsync(output->directory_fd) < 0) &&
        output->error == 0)
        output->error = -errno;
    closep(&output->fd);
    return output->error;
}
