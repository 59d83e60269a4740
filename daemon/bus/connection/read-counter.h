/* Counts the bytes that are read from a socket. sd-bus reports neither the size of a message nor how much of
 * a partial one it has buffered. */
#pragma once

#include <stddef.h>

/* Returns 0 or a negative errno. */
int read_counter_reset(int fd);

/* Returns the bytes read from `fd` since read_counter_reset(). */
size_t read_counter_get(int fd);
