/* Decodes the replies that are plain values. */
#pragma once

#include "request.h"

ReplyReader read_id, read_count, read_count32, read_reached, read_ids, read_batch, read_outcome,
    read_run_outcome, read_bytes, read_fd, read_counts, read_names;

/* These read an a{st} of counts by state name, and an `at`. They return 0 or more, or a negative errno. */
int read_state_counts(sd_bus_message *message, uint64_t counts[static EXECUTOR_TASK_STATE_COUNT]);
int read_numbers(sd_bus_message *message, ExecutorNumbers *ret);

/* Returns the TaskState, or -EBADMSG. */
int task_state_from_bus(const char *name);
