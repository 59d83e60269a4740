/* Stores one stream of a task's output.
 *
 * The output stays in the RunnerOutput while it fits there, until output_move_to_file(). The file only grows,
 * so that it can be followed: bytes after `head_limit` go to a ring buffer, which is appended at the end,
 * after a marker if any were omitted. After a failure all data is discarded, and output_finish() returns the
 * error. */
#pragma once

#include <stddef.h>

#include "result.h"

/* Writes the name of a task's file in the output directory to `out`, and returns `out`. */
#define OUTPUT_NAME_MAX 32
char *output_format_file_name(char out[static OUTPUT_NAME_MAX], uint64_t task_id, int stream);

typedef struct Output {
    RunnerOutput *stored;
    int directory_fd;
    int fd;
    char name[OUTPUT_NAME_MAX];
    int error;

    uint64_t received_size;
    uint64_t head_limit;
    uint64_t written_back_size;
    char *ring;
    size_t ring_size;
} Output;

/* Borrows `directory_fd` and `stored`, which it empties. It opens no file. */
Output output_init(int directory_fd, uint64_t task_id, int stream, uint64_t limit, RunnerOutput *stored);

/* Truncates an earlier attempt's file, if there is one, in place: followers have it open. */
void output_truncate_old_file(Output *output);

void output_append(Output *output, const char *data, size_t size);

/* Moves what a pipe holds straight to the file. Returns the number of bytes, or 0 if the caller must read
 * the pipe and append instead. */
size_t output_splice(Output *output, int pipe_fd);

/* Whether there is output in memory that a follower of the file cannot see yet. */
bool output_is_buffered(const Output *output);
void output_move_to_file(Output *output);

/* Completes the output, syncs its file and releases everything. Returns 0 or the first failure. */
int output_finish(Output *output);
