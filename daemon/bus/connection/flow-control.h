/* Keeps broker peers that do not read from blocking the daemon's connection to dbus-daemon.
 *
 * dbus-daemon buffers what a client has not read, charges it to the sender, and stops reading from a sender
 * that is over its limit. So the cost of what is sent to each peer is summed, and GetConnectionStats tells
 * how much of it is still unread. A peer may have one window unread, and a user half of the capacity that the
 * other users leave. Past either limit, messages wait in `outbox` and calls are deferred, so a slow peer
 * loses nothing. */
#pragma once

#include "peer.h"

typedef struct FlowControl {
    Peer *peer;
    MessageCost *total_unread; /* of all broker peers */

    MessageCost unread;         /* an upper bound */
    MessageCost unread_at_poll; /* `unread` when `poll_slot` was sent */
    sd_bus_slot *poll_slot;     /* the pending GetConnectionStats */
    sd_event_source *poll_timer;
    bool is_poll_urgent;
    uint64_t poll_interval_usec; /* grows while the peer reads nothing */
    Waiter memory_retry;

    STAILQ_HEAD(, OutgoingMessage) outbox;
    uint64_t
        starved_since_usec; /* since when the head of `outbox` has waited for other peers to read, or 0 */

    MessageCost next_cost; /* as announced */
    bool may_reject_next;
} FlowControl;

void flow_control_init(FlowControl *flow, Peer *peer, MessageCost *total_unread);
void flow_control_clear(FlowControl *flow);

/* Sets the cost of the next message, and whether the peer may get LimitsExceeded in its place. */
void flow_control_announce_cost(FlowControl *flow, MessageCost cost, bool may_reject);

/* Sends `message` now or later. Returns 0 or more, or a negative errno. */
int flow_control_send(FlowControl *flow, sd_bus_message *message);

/* Counts `bytes` that sd-bus is about to send itself, and that cannot wait. Fails with LimitsExceeded if they
 * exceed the user's share, unless `error` is NULL. */
int flow_control_count_bytes(FlowControl *flow, size_t bytes, Error *error);

/* When this becomes false, the peer's deferred calls and queries are resumed. */
bool flow_control_is_congested(const FlowControl *flow);
