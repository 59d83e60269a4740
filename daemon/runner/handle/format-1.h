/* Recovers the values that the store and the records of format 1 do not have. */
#pragma once

#include "directory.h"

/* The EXECUTOR_SLOT in the environment of a live runner's command, or 0 if that cannot be read. */
uint32_t format_1_read_slot_number(const RunnerDirectory *directory, uint64_t runner_id);

/* The byte count in the marker that the output limit left in a stream, or 0 if it has none. The stream is
 * `size` bytes at `data`, or the task's file in `output_directory_fd`. */
uint64_t format_1_count_omitted_in_memory(const char *data, uint64_t size);
uint64_t format_1_count_omitted_in_file(int output_directory_fd, uint64_t task_id, int stream);

/* Fills in the omitted bytes of a result from a record of format 1. */
void format_1_complete_result(const RunnerDirectory *directory, uint64_t task_id, RunnerResult *result);
