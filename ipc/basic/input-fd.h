/* Descriptors to give a command as its standard input. The open calls return a close-on-exec descriptor or a
 * negative errno. */
#pragma once

#include <stdbool.h>

#include "buffer.h"

/* A memfd that contains `data`, at offset 0. `name` and `flags` are passed to memfd_create(). */
int input_fd_open_data(const char *name, unsigned flags, const Buffer *data);

/* A stream socket with a pending error. The first read fails with ECONNRESET and clears the error, which
 * input_fd_was_read() detects; later reads return end of file. */
int input_fd_open_unreadable(void);
bool input_fd_was_read(int unreadable_fd);
