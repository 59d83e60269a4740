#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "basic/input-fd.h"
#include "basic/io.h"
#include "core/task-read.h"
#include "core/task.h"

static int open_file(const Context *context, uint64_t id, int stream, int flags) {
    char name[OUTPUT_NAME_MAX];
    int fd =
        openat(context->output_directory, output_format_file_name(name, id, stream), flags | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : fd;
}

/* Does nothing unless output_open() has created the file. */
static void write_follower_file(const Context *context, uint64_t id, int stream, const char *data,
                                size_t size) {
    _cleanup_close_ int fd = size > 0 ? open_file(context, id, stream, O_WRONLY) : -1;
    if (fd >= 0)
        write_all(fd, data, size);
}

static int open_sealed_copy(const Buffer *data) {
    _cleanup_close_ int fd = input_fd_open_data("output", MFD_ALLOW_SEALING, data);
    if (fd >= 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
        return -errno;
    return TAKE_FD(fd);
}

int output_open(Registry *registry, uint64_t id, int stream, Error *error) {
    const Context *context = registry->context;
    _cleanup_(task_row_clear) TaskRow row = {};
    int fd = task_read(registry, id, true, &row, error);
    if (fd < 0)
        return fd;

    Task *task = task_state_is_final(row.state) ? NULL : task_lookup(registry, id);
    const Buffer *stored_output = &row.result.output[stream];
    if (task) {
        task->is_followed = true;
        fd = open_file(context, id, stream, O_RDONLY | O_CREAT);
        if (task->location == LOCATION_WAIT_GROUP)
            write_follower_file(context, id, stream, stored_output->data, stored_output->size);

        /* inotify needs read permission. The directory has mode 0700, so only `fd` gives access. */
        if (fd >= 0 && task->owner->uid != geteuid())
            fchmod(fd, 0644);
    } else {
        fd = row.result.output_in_file[stream] ? open_file(context, id, stream, O_RDONLY)
                                               : open_sealed_copy(stored_output);

        /* A purge deletes the files before the row. */
        if (fd == -ENOENT)
            return error_set(error, ERROR_NO_SUCH_TASK, "The output of task %" PRIu64 " has been deleted.",
                             id);
    }

    if (fd < 0)
        return error_set(error, fd == -EMFILE ? ERROR_LIMITS_EXCEEDED : ERROR_STORAGE,
                         "Cannot open the output of task %" PRIu64 ": %s.", id, strerror(-fd));
    return fd;
}

static void on_attempt_finished(Listener *listener, const Task *task, const RunnerResult *result,
                                uint64_t queue_wait_usec) {
    for (int stream = 0; task->is_followed && stream < STREAM_COUNT; stream++) {
        const RunnerOutput *output = &result->output[stream];
        if (!output->in_file)
            write_follower_file(task->pool->context, task->id, stream, output->data, output->size);
    }
}

void output_subscribe(Listener *listener, Registry *registry) {
    *listener = (Listener){.on_attempt_finished = on_attempt_finished};
    registry_subscribe(registry, listener);
}

void output_delete(const Context *context, uint64_t id) {
    char name[OUTPUT_NAME_MAX];
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        unlinkat(context->output_directory, output_format_file_name(name, id, stream), 0);
}
