/* The daemon's D-Bus endpoint: the connection to the broker and the direct socket. It knows no object and no
 * access rule; the upper layers supply them as ServerHooks. There is one server, which lasts as long as the
 * process and belongs to the loop thread. */
#pragma once

#include "peer.h"

typedef struct ServerHooks {
    /* Registers the objects on a new connection. "/" and "/org" exist already. */
    int (*add_objects)(Manager *manager, sd_bus *bus);

    /* Sees every incoming message before sd-bus dispatches it. Returns 0 to dispatch it, 1 if it has been
     * deferred, or a negative errno to reply with `ret_error`. */
    int (*filter_message)(Manager *manager, sd_bus_message *message, sd_bus_error *ret_error);
} ServerHooks;

/* Requests the bus name, if there is a bus, and listens on the socket. Calls wait until the loop runs. */
int server_start(Manager *manager, const ServerHooks *hooks, Error *error);

/* For a restart: handles the calls that were sent already, and leaves new ones to the next daemon. */
void server_stop_listening(void);

/* Each returns NULL if that transport is unavailable. */
sd_bus *server_get_broker_bus(void);
const char *server_get_direct_address(void);

/* Whether the message that is being handled came from the direct socket. */
bool server_is_direct_message(void);

/* Returns a reference to the sender of the `call` that is being handled, or NULL if memory is exhausted. */
Peer *server_ref_sender(sd_bus_message *call);

/* As peer_announce_cost(), for `bytes` more of a `reply` that sd-bus or the running handler sends itself. If
 * `reply` is a signal it does nothing. */
int server_announce_reply_bytes(sd_bus_message *reply, size_t bytes, sd_bus_error *ret_error);
