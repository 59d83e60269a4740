/* The connection to the session or system bus. The daemon works without one, and reconnects if it loses it.
 *
 * It is driven here rather than by sd_bus_attach_event(), which closes it on any error, even a transient
 * -ENOMEM, and that would cancel every Run on the bus. */
#pragma once

#include "broker-peer.h"
#include "dispatcher.h"

typedef struct Broker {
    PeerContext *context;
    sd_bus *bus; /* NULL while disconnected */
    sd_event_source *io;
    sd_event_source *timer;  /* for sd-bus's timeouts, memory retries and reconnects */
    uint64_t reconnect_usec; /* the next delay; 0 if it has never been connected */
    Dispatcher dispatcher;
    BrokerPeers peers;
} Broker;

/* Connects and requests SERVICE_NAME. A missing bus is not an error; a name that is taken or denied is. */
int broker_connect(Broker *broker, PeerContext *context, Error *error);

/* Releases SERVICE_NAME, and handles the calls that the broker had already forwarded. */
void broker_release_name(Broker *broker);
