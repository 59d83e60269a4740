#include "tail.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK_BYTES (64 << 10)

/* Returns the offset after the newline at which *remaining_count reaches 0, or 0 if `data` has too few. */
static size_t skip_newlines_backwards(const char *data, size_t size, uint32_t *remaining_count) {
    for (const char *newline; (newline = memrchr(data, '\n', size));) {
        size = (size_t)(newline - data);
        if (--*remaining_count == 0)
            return size + 1;
    }
    return 0;
}

/* The last byte belongs to the last line, whether or not it is a newline. */
size_t tail_find_in_memory(const char *data, size_t size, uint32_t line_count) {
    return size == 0 || line_count == 0 ? size : skip_newlines_backwards(data, size - 1, &line_count);
}

int tail_find_in_file(int fd, uint32_t line_count, off_t *ret_offset) {
    static char block[BLOCK_BYTES];
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;

    off_t offset = status.st_size;
    for (off_t end = status.st_size - 1; line_count > 0 && offset > 0; end = offset) {
        offset = end > BLOCK_BYTES ? end - BLOCK_BYTES : 0;
        ssize_t size = pread(fd, block, (size_t)(end - offset), offset);
        if (size < 0)
            return -errno;
        offset += (off_t)skip_newlines_backwards(block, (size_t)size, &line_count);
    }
    *ret_offset = offset;
    return 0;
}
