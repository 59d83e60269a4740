#include "broker-peer.h"

#include <search.h>
#include <string.h>
#include <sys/socket.h>

#include "deferred-calls.h"
#include "flow-control.h"
#include "user-lookup.h"

#define DISCONNECT_MATCH                                                                                     \
    "type='signal',sender='" BROKER_NAME "',interface='" BROKER_NAME "',member='NameOwnerChanged',arg2=''"

typedef struct BrokerPeer {
    Peer peer;
    BrokerPeers *registry;
    sd_bus_slot *uid_query; /* the pending GetConnectionUnixUser */
    FlowControl flow;
} BrokerPeer;

static BrokerPeer *broker_peer_from(Peer *peer) {
    return CONTAINER_OF(peer, BrokerPeer, peer);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const Peer *)a)->name, ((const Peer *)b)->name);
}

static Peer *find_peer(BrokerPeers *registry, const char *name) {
    Peer *const *found = tfind(&(Peer){.name = (char *)name}, &registry->by_name, compare_names);
    return found ? *found : NULL;
}

static void unregister_peer(Peer *peer) {
    BrokerPeers *registry = broker_peer_from(peer)->registry;
    if (peer->name && find_peer(registry, peer->name) == peer)
        tdelete(peer, &registry->by_name, compare_names);

    /* With no peer to watch, NameOwnerChanged for other programs must not wake the daemon. */
    if (!registry->by_name && registry->has_disconnect_match &&
        sd_bus_call_method_async(registry->bus, NULL, BROKER_NAME, BROKER_PATH, BROKER_NAME, "RemoveMatch",
                                 NULL, NULL, "s", DISCONNECT_MATCH) >= 0)
        registry->has_disconnect_match = false;
}

void broker_peers_handle_signal(BrokerPeers *registry, sd_bus_message *message) {
    const char *name, *old_owner, *new_owner;
    if (sd_bus_message_is_signal(message, BROKER_NAME, "NameOwnerChanged") <= 0 ||
        sd_bus_message_get_bus(message) != registry->bus || !message_is_from_broker(message) ||
        sd_bus_message_read(message, "sss", &name, &old_owner, &new_owner) < 0 || new_owner[0])
        return;

    Peer *peer = find_peer(registry, name);
    if (peer && peer->is_watched)
        peer_disconnect(peer);
}

/* Without the match no disconnect would be detected, so a failure forces a reconnect. */
static int on_match_added(sd_bus_message *reply, void *userdata, sd_bus_error *ret_error) {
    if (sd_bus_message_get_error(reply))
        shutdown(sd_bus_get_fd(sd_bus_message_get_bus(reply)), SHUT_RDWR);
    return 0;
}

/* Not with sd_bus_add_match(): once that has failed with -ENOMEM, sd-bus aborts at the next signal. */
static int ensure_disconnect_match(BrokerPeers *registry, sd_bus *bus) {
    int r = registry->has_disconnect_match
                ? 0
                : sd_bus_call_method_async(bus, NULL, BROKER_NAME, BROKER_PATH, BROKER_NAME, "AddMatch",
                                           on_match_added, NULL, "s", DISCONNECT_MATCH);
    registry->has_disconnect_match = r >= 0;
    return r;
}

static int on_uid_reply(sd_bus_message *reply, void *userdata, sd_bus_error *ret_error) {
    Peer *peer = userdata;
    broker_peer_from(peer)->uid_query = sd_bus_slot_unref(broker_peer_from(peer)->uid_query);
    if (peer->account) {
        if (sd_bus_message_is_method_error(reply, SD_BUS_ERROR_NAME_HAS_NO_OWNER) > 0)
            peer_disconnect(peer);
        return 0;
    }

    /* sd-bus matches a reply by its serial number alone. */
    uint32_t uid;
    if (message_is_from_broker(reply) && !sd_bus_message_get_error(reply) &&
        sd_bus_message_read_basic(reply, 'u', &uid) > 0)
        peer->account = accounts_get(&peer->manager->accounts, uid);
    if (!peer->account || user_lookup_start(peer) < 0)
        peer_disconnect(peer);
    return 0;
}

static int watch_peer(Peer *peer) {
    BrokerPeers *registry = broker_peer_from(peer)->registry;

    /* `uid_query` also detects a peer that disconnected before the match was added. */
    int r = ensure_disconnect_match(registry, peer->bus);
    if (r >= 0)
        r = sd_bus_call_method_async(peer->bus, &broker_peer_from(peer)->uid_query, BROKER_NAME, BROKER_PATH,
                                     BROKER_NAME, "GetConnectionUnixUser", on_uid_reply, peer, "s",
                                     peer->name);
    if (r >= 0)
        peer_mark_watched(peer, &registry->watched_peers);
    return r;
}

static int announce_cost(Peer *peer, MessageCost cost, Error *error) {
    flow_control_announce_cost(&broker_peer_from(peer)->flow, cost, error);
    return 0;
}

static int send_message(Peer *peer, sd_bus_message *message) {
    return flow_control_send(&broker_peer_from(peer)->flow, message);
}

static bool is_congested(const Peer *peer) {
    return flow_control_is_congested(&((const BrokerPeer *)peer)->flow);
}

static void disconnect_peer(Peer *peer) {
    BrokerPeer *broker_peer = broker_peer_from(peer);
    broker_peer->uid_query = sd_bus_slot_unref(broker_peer->uid_query);
    deferred_calls_clear(peer);
    unregister_peer(peer);
    flow_control_clear(&broker_peer->flow);
}

static const PeerTransport broker_transport = {
    .announce_cost = announce_cost,
    .send = send_message,
    .is_congested = is_congested,
    .disconnect = disconnect_peer,
    .watch = watch_peer,
    .on_freed = unregister_peer,
};

Peer *broker_peers_ref_sender(BrokerPeers *registry, sd_bus_message *call) {
    const char *name = sd_bus_message_get_sender(call) ?: "";
    Peer *existing = find_peer(registry, name);
    if (existing && existing->bus == sd_bus_message_get_bus(call))
        return peer_ref(existing);
    if (existing)
        unregister_peer(existing); /* it had this name on an earlier connection to the broker */

    Manager *manager = registry->context->manager;
    _cleanup_(peer_unrefp) Peer *peer =
        peer_new(registry->context, &broker_transport, sizeof(BrokerPeer),
                 manager->context.system ? NULL : accounts_get(&manager->accounts, geteuid()));
    if (!peer)
        return NULL;
    broker_peer_from(peer)->registry = registry;
    flow_control_init(&broker_peer_from(peer)->flow, peer, &registry->total_unread);
    peer->bus = sd_bus_ref(sd_bus_message_get_bus(call));
    peer->name = strdup(name);
    return peer->name && tsearch(peer, &registry->by_name, compare_names) ? TAKE_PTR(peer) : NULL;
}

void broker_peers_attach(BrokerPeers *registry, sd_bus *bus) {
    registry->bus = bus;
}

void broker_peers_detach(BrokerPeers *registry) {
    registry->bus = NULL;
    registry->has_disconnect_match = false;

    Peer *peer, *next;
    LIST_FOREACH_SAFE(peer, &registry->watched_peers, link, next)
        peer_disconnect(peer);
}

int broker_peer_count_bytes(Peer *peer, size_t bytes, Error *error) {
    return flow_control_count_bytes(&broker_peer_from(peer)->flow, bytes, error);
}
