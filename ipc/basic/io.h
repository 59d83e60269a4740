/* Complete reads and writes on blocking descriptors. Calls return 0 or a negative errno. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "buffer.h"

int write_all(int fd, const void *data, size_t size);

/* -ENODATA if the input ends early. */
int read_exactly(int fd, void *data, size_t size);

/* Appends up to the end of the input; -EFBIG if the buffer would exceed `limit` bytes. */
int read_to_end(int fd, size_t limit, Buffer *buffer);

/* Whether `fd` is among the last descriptors below RLIMIT_NOFILE. Long-lived descriptors stay out of this
 * reserve, which is for temporary ones and for those received with a message. */
bool fd_is_in_reserve(int fd);

/* Like `mkdir -p`. */
int make_directories(const char *path, mode_t mode);
