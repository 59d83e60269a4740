/* The standard input of a caller-runs command, which is the same for each attempt. */
#pragma once

#include "basic/input-relay.h"
#include "local-command.h"

typedef struct LocalInput {
    const LocalCommand *command;
    int fd;       /* the command's, from local_input_open() until local_input_close() */
    int owned_fd; /* `fd`, if it was opened for this attempt; else -1 */

    bool is_started;
    off_t start_offset; /* of a regular file, once `is_started` */

    /* For a pipe or socket, if the command has retries. */
    InputRelay relay;
    int spool_fd, null_fd;
} LocalInput;

LocalInput local_input_create(const LocalCommand *command);
void local_input_clear(LocalInput *input);

/* Call it before each attempt, and then service `relay` while the command runs. Returns 0 or a negative
 * errno. */
int local_input_open(LocalInput *input);

/* Call it after each attempt. Returns whether the command has read an INPUT_MODE_FORBIDDEN input. */
bool local_input_close(LocalInput *input);

/* Whether the input that an attempt consumed cannot be replayed, so that no further attempt may start. */
bool local_input_is_lost(const LocalInput *input);
