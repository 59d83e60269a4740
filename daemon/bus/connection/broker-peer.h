/* The registry of peers on the broker, by unique name. A peer is created when a call needs it, and is watched
 * for NameOwnerChanged only when something depends on its disconnect. */
#pragma once

#include "peer.h"

typedef struct BrokerPeers {
    PeerContext *context;
    sd_bus *bus;   /* borrowed; NULL while there is no connection to the broker */
    void *by_name; /* a tsearch() tree of Peer */
    PeerList watched_peers;
    bool has_disconnect_match;
    MessageCost total_unread; /* written by flow-control.c */
} BrokerPeers;

void broker_peers_attach(BrokerPeers *registry, sd_bus *bus);

/* For a lost connection to the broker: disconnects every watched peer. */
void broker_peers_detach(BrokerPeers *registry);

/* Returns a reference to the sender of `call`, or NULL if memory is exhausted. */
Peer *broker_peers_ref_sender(BrokerPeers *registry, sd_bus_message *call);

/* Disconnects a watched peer if `message` is the broker's NameOwnerChanged for it. */
void broker_peers_handle_signal(BrokerPeers *registry, sd_bus_message *message);

/* Requires a broker peer. See flow_control_count_bytes(). */
int broker_peer_count_bytes(Peer *peer, size_t bytes, Error *error);
