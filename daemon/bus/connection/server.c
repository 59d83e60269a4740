#include "server.h"

#include <errno.h>

#include "broker.h"
#include "dispatcher.h"
#include "listener.h"
#include "read-counter.h"

#define REPLY_BYTES_MAX (31U << 20) /* the system bus disconnects the sender of a 32 MiB message */

typedef struct Server {
    const ServerHooks *hooks;
    PeerContext context;
    Broker broker;
    SocketListener listener;
    size_t reply_bytes; /* announced for the call that is being handled */
} Server;

static Server server;

static int on_message(sd_bus_message *message, void *userdata, sd_bus_error *ret_error) {
    server.reply_bytes = 0;
    broker_peers_handle_signal(&server.broker.peers, message);

    int r = server.hooks->filter_message(server.context.manager, message, ret_error);
    if (!server_is_direct_message()) /* measures the next call, in case it is deferred */
        read_counter_reset(sd_bus_get_fd(sd_bus_message_get_bus(message)));
    if (r <= 0 && sd_bus_message_is_method_call(message, NULL, NULL) > 0)
        dispatcher_begin_call(message);
    return r;
}

static int set_up_connection(sd_bus *bus) {
    int r = sd_bus_add_filter(bus, NULL, on_message, NULL);
    if (r >= 0)
        r = dispatcher_add_parent_object(bus, "/");
    if (r >= 0)
        r = dispatcher_add_parent_object(bus, "/org");
    return r < 0 ? r : server.hooks->add_objects(server.context.manager, bus);
}

int server_start(Manager *manager, const ServerHooks *hooks, Error *error) {
    server.hooks = hooks;
    server.context = (PeerContext){.manager = manager, .set_up_connection = set_up_connection};
    query_semaphore_init(&server.context.query_semaphore);

    int r = broker_connect(&server.broker, &server.context, error);
    return r < 0 ? r : listener_start(&server.listener, &server.context, server.broker.bus != NULL, error);
}

void server_stop_listening(void) {
    listener_stop(&server.listener);
    broker_release_name(&server.broker);
}

sd_bus *server_get_broker_bus(void) {
    return server.broker.bus;
}

const char *server_get_direct_address(void) {
    return server.listener.address;
}

bool server_is_direct_message(void) {
    return server.listener.peers.current;
}

Peer *server_ref_sender(sd_bus_message *call) {
    /* On the direct socket the client chooses the sender field, so it must not be used. */
    Peer *direct_peer = server.listener.peers.current;
    return direct_peer ? peer_ref(direct_peer) : broker_peers_ref_sender(&server.broker.peers, call);
}

int server_announce_reply_bytes(sd_bus_message *reply, size_t bytes, sd_bus_error *ret_error) {
    if (sd_bus_message_is_signal(reply, NULL, NULL) > 0)
        return 0;
    server.reply_bytes += bytes;
    if (server.reply_bytes > REPLY_BYTES_MAX)
        return sd_bus_error_setf(ret_error, SD_BUS_ERROR_LIMITS_EXCEEDED,
                                 "The reply would pass the limit of %u bytes; ask for one object at a time.",
                                 REPLY_BYTES_MAX);

    _cleanup_(peer_unrefp) Peer *peer =
        server_ref_sender(sd_bus_get_current_message(sd_bus_message_get_bus(reply)));
    if (!peer)
        return -ENOMEM;
    if (!peer->name)
        return peer_announce_cost(peer, (MessageCost){bytes}, NULL);

    bool is_large = !message_cost_is_small((MessageCost){server.reply_bytes});
    Error error;
    error.kind = ERROR_NONE;
    int r = is_large ? peer_watch(peer) : 0;
    if (r >= 0)
        r = broker_peer_count_bytes(peer, bytes, is_large ? &error : NULL);
    return r < 0 ? method_make_result(r, &error, ret_error) : 0;
}
