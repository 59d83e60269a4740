/* Finds the offset at which the last `line_count` lines start, as tail -n does. A final line needs no
 * newline. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

size_t tail_find_in_memory(const char *data, size_t size, uint32_t line_count);

/* Reads backwards from the end. Returns 0 or a negative errno. */
int tail_find_in_file(int fd, uint32_t line_count, off_t *ret_offset);
