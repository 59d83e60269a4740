#include "service.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/units.h"
#include "format/messages.h"
#include "options/global-options.h"
#include "start-daemon.h"

#define RECONNECT_USEC (20 * USEC_PER_SEC)

int service_connect(ExecutorClient *client) {
    int r = executor_client_connect(client);
    if (!uses_user_service())
        return r;
    return r == -ECONNREFUSED ? start_daemon(client) : r ?: replace_restricted_daemon(client);
}

int service_reconnect(ExecutorClient *client) {
    uint64_t usec = RECONNECT_USEC;
    const char *text = getenv("EXECUTORCTL_RECONNECT_TIMEOUT");
    if (text && parse_timespan(text, &usec) < 0)
        print_message(
            "Ignoring EXECUTORCTL_RECONNECT_TIMEOUT value '%.80s': expected a time span such as 20s.", text);

    int r = executor_client_reconnect(client, usec);
    char duration[UNITS_TEXT_MAX];
    if (r == -ECONNREFUSED)
        return print_error(
            "The connection was lost, and executord did not restart within %s, so the result is "
            "unknown. Stored tasks are kept: see `executorctl tasks`.",
            format_timespan(duration, usec));
    return r;
}

int service_poll(ExecutorClient *client, int fd) {
    return service_poll_with_timeout(client, fd, USEC_INFINITY, false);
}

int service_poll_with_timeout(ExecutorClient *client, int fd, uint64_t usec, bool watch_output) {
    struct pollfd events[] = {
        {.fd = executor_client_get_fd(client), .events = executor_client_get_events(client)},
        {.fd = fd, .events = POLLIN},
        {.fd = watch_output ? STDOUT_FILENO : -1},
    };
    int client_msec = executor_client_get_timeout(client);
    if (client_msec >= 0)
        usec = MIN(usec, (uint64_t)client_msec * USEC_PER_MSEC);
    struct timespec timeout = timespec_from_usec(usec);
    if (events[0].fd >= 0)
        ppoll(events, ELEMENTSOF(events), usec == USEC_INFINITY ? NULL : &timeout, NULL);
    if (events[2].revents) {
        raise(SIGPIPE);
        return print_error("Cannot write the output: %s.", strerror(EPIPE));
    }
    return executor_client_process(client);
}
