#include "format-1.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "basic/proc.h"
#include "record-file.h"
#include "runner/protocol/output.h"

#define SLOT_PREFIX "EXECUTOR_SLOT="
#define TAIL_SIZE_MAX (UINT64_C(1) << 20)
#define MARKER_PREFIX "\n[executord: "
#define MARKER_SIZE_MAX 80
#define WINDOW_SIZE (UINT64_C(2) * MARKER_SIZE_MAX)

static uint32_t read_slot_variable(pid_t pid) {
    _cleanup_(buffer_clear) Buffer environment = {};
    if (proc_read(pid, "environ", &environment) < 0)
        return 0;
    for (size_t i = 0; i < environment.size; i += strlen(environment.data + i) + 1)
        if (strncmp(environment.data + i, SLOT_PREFIX, strlen(SLOT_PREFIX)) == 0)
            return (uint32_t)strtoul(environment.data + i + strlen(SLOT_PREFIX), NULL, 10);
    return 0;
}

uint32_t format_1_read_slot_number(const RunnerDirectory *directory, uint64_t runner_id) {
    RecordHeader header = {};
    _cleanup_close_ int fd = record_file_open(directory, runner_id, &header);
    if (fd < 0 || !record_file_is_locked(fd))
        return 0;

    _cleanup_(buffer_clear) Buffer children = {};
    char name[64];
    snprintf(name, sizeof(name), "task/%d/children", header.pid);
    if (proc_read(header.pid, name, &children) < 0)
        return 0;
    uint32_t number = 0;
    char *next = children.data;
    for (pid_t child; number == 0 && (child = (pid_t)strtol(next, &next, 10)) > 0;)
        number = read_slot_variable(child);
    return number;
}

/* A truncated stream is `limit` bytes plus the marker, which is at this offset. */
static uint64_t get_marker_offset(uint64_t limit) {
    return limit - MIN(limit / 2, TAIL_SIZE_MAX);
}

static uint64_t get_window_offset(uint64_t stream_size) {
    return get_marker_offset(stream_size - MIN(stream_size, MARKER_SIZE_MAX));
}

/* `window` is the stream's WINDOW_SIZE bytes from get_window_offset(), padded with NULs, and one more NUL.
 * A marker at any other offset is the command's own output. */
static uint64_t parse_marker(const char *window, uint64_t stream_size) {
    for (size_t size = strlen(MARKER_PREFIX); size < MARKER_SIZE_MAX && size <= stream_size; size++) {
        const char *candidate =
            window + get_marker_offset(stream_size - size) - get_window_offset(stream_size);
        uint64_t count = strtoull(candidate + strlen(MARKER_PREFIX), NULL, 10);
        char marker[MARKER_SIZE_MAX];
        snprintf(marker, sizeof(marker), MARKER_PREFIX "%" PRIu64 " bytes of output left out]\n", count);
        if (strlen(marker) == size && memcmp(candidate, marker, size) == 0)
            return count;
    }
    return 0;
}

uint64_t format_1_count_omitted_in_memory(const char *data, uint64_t size) {
    char window[WINDOW_SIZE + 1] = {};
    uint64_t offset = get_window_offset(size);
    if (size > 0)
        memcpy(window, data + offset, MIN(size - offset, WINDOW_SIZE));
    return parse_marker(window, size);
}

uint64_t format_1_count_omitted_in_file(int output_directory_fd, uint64_t task_id, int stream) {
    char name[OUTPUT_NAME_MAX], window[WINDOW_SIZE + 1] = {};
    struct stat status;
    _cleanup_close_ int fd =
        openat(output_directory_fd, output_format_file_name(name, task_id, stream), O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0 ||
        pread(fd, window, WINDOW_SIZE, (off_t)get_window_offset((uint64_t)status.st_size)) < 0)
        return 0;
    return parse_marker(window, (uint64_t)status.st_size);
}

void format_1_complete_result(const RunnerDirectory *directory, uint64_t task_id, RunnerResult *result) {
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        RunnerOutput *output = &result->output[stream];
        output->omitted = output->in_file
                              ? format_1_count_omitted_in_file(directory->output_fd, task_id, stream)
                              : format_1_count_omitted_in_memory(output->data, output->size);
        result->omitted_output_bytes += output->omitted;
    }
}
