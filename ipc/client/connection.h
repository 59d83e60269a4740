/* The connection to the daemon, through its direct socket or else a bus, and the client's last error. */
#pragma once

#include <errno.h>
#include <systemd/sd-bus.h>

#include "basic/cleanup.h"
#include "contract/errors.h"
#include "contract/names.h"
#include "executor-client.h"

#define _cleanup_message_ _cleanup_(sd_bus_message_unrefp)

#define CONNECTION_LOST "The connection to executord was lost."

typedef struct Connection {
    /* From ExecutorClientOptions. */
    bool system;
    bool interactive;
    char *address;
    char *host;

    sd_bus *bus; /* NULL while disconnected */
    char *owner; /* the daemon's unique name on a broker; NULL on the direct socket */

    char *executor_name, *executor_path; /* see connection_select_executor() */
    Error error;
} Connection;

/* Returns 0 or -ENOMEM. Either way, connection_clear() frees the members. */
int connection_init(Connection *connection, const ExecutorClientOptions *options);
void connection_clear(Connection *connection);

/* Blocks until connected. With `activate`, the bus may start the service. Returns 0, or a negative errno with
 * `error` set: -ECONNREFUSED if the service is not running. */
int connection_open(Connection *connection, bool activate);
void connection_close(Connection *connection);

/* Sets `executor_name` and `executor_path`, which cache the last executor used. Returns 0, or -EINVAL or
 * -ENOMEM with `error` set. */
int connection_select_executor(Connection *connection, const char *executor);

/* These set the message for executor_client_error(), and yield a negative errno. */
#define connection_fail(connection, number, ...)                                                             \
    (error_format(&(connection)->error, ERROR_FAILED, __VA_ARGS__), -(number))
int connection_fail_to_send(Connection *connection, int sd_bus_result);
int connection_fail_not_running(Connection *connection);

/* Whether `error` comes from the bus, and means that the daemon has exited or is not running. */
bool bus_error_is_disconnect(const sd_bus_error *error);
