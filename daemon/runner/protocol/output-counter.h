/* Counts the bytes that a warm worker has printed, so that the daemon can tell where a request's output
 * starts. The runner reads the pipe asynchronously: the position is what it has read, kept in shared memory,
 * plus what the pipe still holds. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

typedef struct OutputCounter OutputCounter;

/* Returns a descriptor for output_counter_map() in the runner, or a negative errno. */
int output_counter_new(OutputCounter **ret);

/* Does not take `fd`. Returns 0 or a negative errno. */
int output_counter_map(int fd, OutputCounter **ret);

/* Accepts NULL, and returns it. */
OutputCounter *output_counter_unmap(OutputCounter *counter);

/* read(2) on the non-blocking `pipe_fd`, counted. */
ssize_t output_counter_read(OutputCounter *counter, int pipe_fd, void *data, size_t size);

/* The number of bytes written to the pipe so far. `pipe_fd` is either end. */
uint64_t output_counter_get_position(OutputCounter *counter, int pipe_fd);
