/* Connects to the service, and reconnects when it restarts. */
#pragma once

#include <errno.h>

#include "executor-client.h"

/* Connects, and starts a user daemon if none is running and no bus can activate one. Returns a status. */
int service_connect(ExecutorClient *client);

static inline bool connection_was_lost(int r) {
    return r == -ECONNRESET || r == -ENOTCONN;
}

/* Waits up to EXECUTORCTL_RECONNECT_TIMEOUT for the service, without starting it. Returns a status, which is
 * -EINTR if a signal handler ran. */
int service_reconnect(ExecutorClient *client);

/* Evaluates the idempotent blocking `call`, and repeats it after each reconnection. Yields a status. */
#define CALL_WITH_RECONNECT(client, call)                                                                    \
    ({                                                                                                       \
        int status_;                                                                                         \
        while (connection_was_lost(status_ = (call)) && (status_ = service_reconnect(client)) == 0)          \
            continue;                                                                                        \
        status_;                                                                                             \
    })

/* Blocks until the connection or `fd` (-1 for none) is ready or a signal handler runs, then returns the
 * result of executor_client_process(). */
int service_poll(ExecutorClient *client, int fd);

/* Like service_poll(), with a timeout of `usec`. With `watch_output`, a closed stdout pipe raises SIGPIPE, or
 * is an error if SIGPIPE is ignored. */
int service_poll_with_timeout(ExecutorClient *client, int fd, uint64_t usec, bool watch_output);
