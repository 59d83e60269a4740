#include "record-file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "basic/io.h"
#include "basic/proc.h"
#include "basic/units.h"
#include "runner/protocol/process-handle.h"

#define RECORD_NAME_MAX 24
#define ENTRY_READ_MAX (1 << 20)

static char *format_record_name(char out[static RECORD_NAME_MAX], uint64_t runner_id) {
    snprintf(out, RECORD_NAME_MAX, "%" PRIu64, runner_id);
    return out;
}

static int open_record(const RunnerDirectory *directory, uint64_t runner_id, int flags) {
    char name[RECORD_NAME_MAX];
    int fd = openat(directory->records_fd, format_record_name(name, runner_id),
                    flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : fd;
}

int record_file_open_unchecked(const RunnerDirectory *directory, uint64_t runner_id) {
    return open_record(directory, runner_id, O_RDONLY);
}

void record_file_delete(const RunnerDirectory *directory, uint64_t runner_id) {
    char name[RECORD_NAME_MAX];
    unlinkat(directory->records_fd, format_record_name(name, runner_id), 0);
}

/* -ESTALE if the file was deleted as a stale record before it could be locked. */
static int lock_and_allocate(int fd) {
    struct stat status;
    if (TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 || fstat(fd, &status) < 0)
        return -errno;
    return status.st_nlink == 0 ? -ESTALE : -posix_fallocate(fd, 0, RECORD_SIZE_MAX);
}

int record_file_create(RunnerDirectory *directory, uint64_t *ret_runner_id) {
    for (;;) {
        uint64_t id;
        if (TEMP_FAILURE_RETRY(getrandom(&id, sizeof(id), GRND_INSECURE)) < 0)
            return -errno;
        id = id % INT64_MAX + 1;

        _cleanup_close_ int fd = open_record(directory, id, O_RDWR | O_CREAT | O_EXCL);
        if (fd < 0)
            return fd;
        int r = lock_and_allocate(fd);
        if (r >= 0) {
            *ret_runner_id = id;
            return TAKE_FD(fd);
        }
        record_file_delete(directory, id);
        if (r != -ESTALE)
            return r;
    }
}

int record_file_initialize(const RunnerDirectory *directory, int fd, uint64_t runner_id, pid_t pid) {
    RecordHeader header = {.version = RECORD_VERSION, .pid = pid, .runner_id = runner_id};
    memcpy(header.boot_id, directory->boot_id, BOOT_ID_SIZE);

    char bytes[RECORD_SIZE_MAX];
    record_header_encode(bytes, &header);
    size_t size = record_entry_encode(bytes + RECORD_HEADER_SIZE, &(RecordEntry){.phase = PHASE_UNUSED});
    return write_all(fd, bytes, RECORD_HEADER_SIZE + size);
}

int record_file_read_header(const RunnerDirectory *directory, int fd, uint64_t runner_id, RecordHeader *ret) {
    char bytes[RECORD_HEADER_SIZE];
    ssize_t n = pread(fd, bytes, sizeof(bytes), 0);
    if (n < 0)
        return -errno;

    RecordHeader header;
    int r = record_header_decode(bytes, (size_t)n, &header);
    if (r < 0)
        return r;
    if (header.runner_id != runner_id)
        return -EBADMSG;
    if (memcmp(header.boot_id, directory->boot_id, BOOT_ID_SIZE) != 0)
        return -ESTALE;
    *ret = header;
    return 0;
}

int record_file_open(const RunnerDirectory *directory, uint64_t runner_id, RecordHeader *ret) {
    _cleanup_close_ int fd = open_record(directory, runner_id, O_RDONLY);
    int r = fd < 0 ? fd : record_file_read_header(directory, fd, runner_id, ret);
    return r < 0 ? r : TAKE_FD(fd);
}

bool record_file_is_locked(int fd) {
    return flock(fd, LOCK_SH | LOCK_NB) < 0;
}

int record_file_signal_runner(int fd, pid_t pid, int signal, siginfo_t *info) {
    /* If the record is still locked after the handle was opened, `pid` has not been reused. */
    _cleanup_(process_handle_close) ProcessHandle runner = process_handle_open(pid);
    int r = record_file_is_locked(fd) ? process_handle_signal(&runner, signal, info) : 0;
    return r == -ESRCH ? 0 : r;
}

int record_file_read_entry(int fd, uint32_t version, RecordEntry *ret) {
    _cleanup_(buffer_clear) Buffer bytes = {};
    int r = lseek(fd, RECORD_HEADER_SIZE, SEEK_SET) < 0 ? -errno : read_to_end(fd, ENTRY_READ_MAX, &bytes);
    return r < 0 ? r : record_entry_decode(version, bytes.data, bytes.size, ret);
}

int record_file_wait_for_entry(int fd, uint32_t version, RecordEntry *ret) {
    return TEMP_FAILURE_RETRY(flock(fd, LOCK_SH)) < 0 ? -errno : record_file_read_entry(fd, version, ret);
}

int record_file_list_ids(const RunnerDirectory *directory, Buffer *ids) {
    return record_file_list_prefixed_ids(directory, "", ids);
}

int record_file_list_prefixed_ids(const RunnerDirectory *directory, const char *prefix, Buffer *ids) {
    _cleanup_close_ int stream_fd = openat(directory->records_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _cleanup_(closedirp) DIR *stream = stream_fd < 0 ? NULL : fdopendir(stream_fd);
    if (!stream)
        return -errno;
    TAKE_FD(stream_fd);

    for (const struct dirent *file; (file = readdir(stream));) {
        int64_t id;
        if (strncmp(file->d_name, prefix, strlen(prefix)) == 0 &&
            parse_integer(file->d_name + strlen(prefix), 1, INT64_MAX, &id) >= 0 &&
            buffer_append(ids, &id, sizeof(id)) < 0)
            return -ENOMEM;
    }
    return 0;
}
