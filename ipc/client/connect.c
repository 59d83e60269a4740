/* Connecting and reconnecting a client. */
#include "basic/clock.h"
#include "client.h"
#include "subscribe.h"

#define RECONNECT_DELAY_MIN_USEC (5 * USEC_PER_MSEC)
#define RECONNECT_DELAY_MAX_USEC (200 * USEC_PER_MSEC)

static int connect_once(ExecutorClient *client, bool activate) {
    if (client->layout.is_newer)
        return connection_fail(
            &client->connection, EPROTONOSUPPORT,
            "This program was built for a newer libexecutor-client than version " PROJECT_VERSION
            ". Upgrade the library.");
    client_disconnect(client);

    int r = connection_open(&client->connection, activate);
    if (r >= 0)
        r = client_restore_subscription(client);
    if (r < 0)
        client_disconnect(client);
    client_clear_unreported_disconnect(client);
    return r == -ECONNRESET || r == -ENOTCONN ? connection_fail_not_running(&client->connection) : r;
}

int executor_client_connect(ExecutorClient *client) {
    return connect_once(client, true);
}

int executor_client_reconnect(ExecutorClient *client, uint64_t usec) {
    uint64_t deadline = deadline_after(usec);
    for (uint64_t delay_usec = RECONNECT_DELAY_MIN_USEC;;
         delay_usec += delay_usec < RECONNECT_DELAY_MAX_USEC ? delay_usec : 0) {
        int r = connect_once(client, false);
        uint64_t remaining_usec = usec_sub(deadline, now_usec(CLOCK_MONOTONIC));
        if (r != -ECONNREFUSED || remaining_usec == 0)
            return r;

        struct timespec span = timespec_from_usec(delay_usec < remaining_usec ? delay_usec : remaining_usec);
        if (nanosleep(&span, NULL) < 0)
            return connection_fail(&client->connection, EINTR, "Interrupted while waiting for executord.");
    }
}
