/* The listening end of the direct socket. */
#pragma once

#include "direct-peer.h"

typedef struct SocketListener {
    DirectPeers peers;
    char *address; /* in D-Bus syntax; NULL if listening failed */
    sd_event_source *io;
    sd_event_source *pause_timer;
} SocketListener;

/* If `is_optional`, a failure to listen is logged and is not an error. */
int listener_start(SocketListener *listener, PeerContext *context, bool is_optional, Error *error);

/* Stops accepting connections, and then calls direct_peers_stop_reading(). */
void listener_stop(SocketListener *listener);
