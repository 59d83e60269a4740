#include "io.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "cleanup.h"

#define READ_CHUNK 65536
#define RESERVED_FDS 64

int write_all(int fd, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
        if (n < 0)
            return -errno;
        done += (size_t)n;
    }
    return 0;
}

int read_exactly(int fd, void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t n = TEMP_FAILURE_RETRY(read(fd, (char *)data + done, size - done));
        if (n <= 0)
            return n < 0 ? -errno : -ENODATA;
        done += (size_t)n;
    }
    return 0;
}

int read_to_end(int fd, size_t limit, Buffer *buffer) {
    while (buffer->size <= limit) {
        int r = buffer_reserve(buffer, READ_CHUNK);
        if (r < 0)
            return r;
        ssize_t n = TEMP_FAILURE_RETRY(read(fd, buffer->data + buffer->size, READ_CHUNK));
        if (n <= 0)
            return n < 0 ? -errno : 0;
        buffer->size += (size_t)n;
        buffer->data[buffer->size] = '\0';
    }
    return -EFBIG;
}

bool fd_is_in_reserve(int fd) {
    struct rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    return (rlim_t)fd + MIN(RESERVED_FDS, limit.rlim_cur / 3) >= limit.rlim_cur;
}

int make_directories(const char *path, mode_t mode) {
    _cleanup_free_ char *copy = strdup(path);
    if (!copy)
        return -ENOMEM;

    for (char *end = copy; *end;) {
        end = strchrnul(end + 1, '/');
        char separator = TAKE(*end, '\0');
        if (mkdir(copy, mode) < 0 && errno != EEXIST)
            return -errno;
        *end = separator;
    }
    return 0;
}
