#include "peer.h"

#include <stdarg.h>

static bool is_query_queue_blocked(QueryQueue *queue) {
    return peer_is_congested(CONTAINER_OF(queue, Peer, queries));
}

Peer *peer_new(PeerContext *context, const PeerTransport *transport, size_t size, Account *account) {
    Peer *peer = calloc(1, size);
    if (!peer)
        return NULL;
    *peer = (Peer){.transport = transport,
                   .context = context,
                   .manager = context->manager,
                   .reference_count = 1,
                   .account = account};
    STAILQ_INIT(&peer->deferred.calls);
    query_queue_init(&peer->queries, &context->query_semaphore, is_query_queue_blocked);
    return peer;
}

Peer *peer_ref(Peer *peer) {
    peer->reference_count++;
    return peer;
}

Peer *peer_unref(Peer *peer) {
    if (!peer || --peer->reference_count > 0)
        return NULL;
    if (peer->transport->on_freed)
        peer->transport->on_freed(peer);
    sd_bus_unref(peer->bus);
    free(peer->name);
    buffer_clear(&peer->identity.user_names);
    buffer_clear(&peer->identity.group_names);
    free(peer);
    return NULL;
}

void peer_mark_watched(Peer *peer, PeerList *watched_peers) {
    peer->is_watched = true;
    peer_ref(peer);
    LIST_INSERT_HEAD(watched_peers, peer, link);
}

int peer_watch(Peer *peer) {
    return peer->is_watched ? 0 : peer->transport->watch(peer);
}

int peer_add_disconnect_waiter(Peer *peer, Waiter *waiter,
                               void (*on_disconnect)(Waiter *, const TaskOutcome *unused)) {
    int r = peer_watch(peer);
    if (r < 0)
        return r;
    waiter->wake = on_disconnect;
    waiter_add(&peer->disconnect_waiters, waiter);
    return 0;
}

void peer_disconnect(Peer *peer) {
    peer->is_disconnected = true;
    LIST_REMOVE(peer, link);
    peer->transport->disconnect(peer);
    waiters_wake(&peer->disconnect_waiters, NULL);
    query_queue_resume(&peer->queries);
    peer_unref(peer);
}

int peer_announce_cost(Peer *peer, MessageCost cost, Error *error) {
    return peer->is_disconnected ? 0 : peer->transport->announce_cost(peer, cost, error);
}

int peer_send(Peer *peer, sd_bus_message *message) {
    return peer->is_disconnected ? 0 : peer->transport->send(peer, message);
}

int peer_send_signal(Peer *peer, const char *path, const char *interface, const char *member,
                     const char *types, ...) {
    _cleanup_message_ sd_bus_message *signal = NULL;
    int r = sd_bus_message_new_signal(peer->bus, &signal, path, interface, member);
    if (r >= 0 && peer->name)
        r = sd_bus_message_set_destination(signal, peer->name);

    va_list arguments;
    va_start(arguments, types);
    if (r >= 0)
        r = sd_bus_message_appendv(signal, types, arguments);
    va_end(arguments);
    return r < 0 ? r : peer_send(peer, signal);
}

bool peer_is_congested(const Peer *peer) {
    return peer->transport->is_congested(peer);
}
