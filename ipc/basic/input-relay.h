/* Relays a spool file and then a source, a pipe or socket, to a command's standard input, so that every
 * attempt of a task reads the same input.
 *
 * The source is shared with the caller, who may continue to read it. So data is copied to the command's pipe
 * without being consumed, and moves from the source to the spool only after the command has read it. Each
 * step resizes the pipe so that its data fills it: it becomes writable only when the command has read some.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The descriptors are borrowed until input_relay_close(). */
typedef struct InputRelayConfig {
    int source_fd;
    int spool_fd; /* a read-write file without O_APPEND, kept between attempts */
    int null_fd;  /* /dev/null, open for writing */
    uint64_t spool_limit;
} InputRelayConfig;

typedef struct InputRelay {
    InputRelayConfig config;
    bool is_socket;
    int read_fd;  /* -1 if nothing is relayed */
    int write_fd; /* -1 after the end of the input */

    off_t replay_offset;
    off_t spool_size;
    size_t step_size; /* the bytes that the last step wrote to the pipe */
    bool is_peeked;   /* those bytes are still in the source */
    bool is_source_empty;

    bool is_lost; /* the spool lacks data that the command consumed, so no further attempt may start */
    int error;    /* the negative errno that truncated the command's input */
} InputRelay;

/* A relay that transfers nothing. All calls accept it. */
#define INPUT_RELAY_INIT ((InputRelay){.read_fd = -1, .write_fd = -1})

/* Call it before each attempt. Returns the descriptor for the command, which the caller must not close, or a
 * negative errno. That is `config->source_fd` if it cannot be relayed. `relay` is initialized in all cases.
 */
int input_relay_open(InputRelay *relay, const InputRelayConfig *config);

/* The event after which to call input_relay_transfer(), which never blocks. Its fd may be -1. */
struct pollfd input_relay_get_event(const InputRelay *relay);
void input_relay_transfer(InputRelay *relay);

/* Spools the rest of what the command has read, and closes the pipe. `is_lost` and `error` remain valid. */
void input_relay_close(InputRelay *relay);
