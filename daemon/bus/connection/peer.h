/* A client: a connection to the direct socket (direct-peer.h) or a unique name on the broker
 * (broker-peer.h). This is the part that both have; a PeerTransport implements the rest. */
#pragma once

#include "executor.h"
#include "message.h"
#include "operations/manager.h"
#include "query-semaphore.h"

typedef struct Peer Peer;
typedef LIST_HEAD(PeerList, Peer) PeerList;

/* What the peers of both transports share. */
typedef struct PeerContext {
    Manager *manager;
    int (*set_up_connection)(sd_bus *bus); /* adds the message filter and the objects */
    QuerySemaphore query_semaphore;
    Executor *lookup_executor; /* created by user-lookup.c */
} PeerContext;

/* See the peer_*() functions of the same names. */
typedef struct PeerTransport {
    int (*announce_cost)(Peer *peer, MessageCost cost, Error *error);
    int (*send)(Peer *peer, sd_bus_message *message);
    bool (*is_congested)(const Peer *peer);
    void (*disconnect)(Peer *peer);
    int (*watch)(Peer *peer);          /* NULL if every peer is watched from its creation */
    void (*on_identified)(Peer *peer); /* optional */
    void (*on_freed)(Peer *peer);      /* optional */
} PeerTransport;

/* Written by user-lookup.c. The word lists include the numeric ids, and are empty for the daemon's user. */
typedef struct PeerIdentity {
    bool is_resolved;
    Buffer user_names, group_names;
} PeerIdentity;

/* Written by deferred-calls.c. */
typedef struct DeferredCalls {
    STAILQ_HEAD(, DeferredCall) calls;
    size_t count;
} DeferredCalls;

struct Peer {
    const PeerTransport *transport;
    PeerContext *context;
    Manager *manager;
    unsigned reference_count;
    Account *account; /* in the system service, NULL until the broker has reported the uid */
    sd_bus *bus;
    char *name; /* the unique name on the broker; NULL on the direct socket */

    /* A watched peer is in its transport's PeerList, and holds a reference to itself until it disconnects. */
    bool is_watched;
    bool is_disconnected;
    LIST_ENTRY(Peer) link;
    Waiters disconnect_waiters;

    PeerIdentity identity;
    DeferredCalls deferred;
    QueryQueue queries;
};

/* For transports. `size` is that of a struct that starts with a Peer; the rest is zeroed. Returns NULL if
 * memory is exhausted. */
Peer *peer_new(PeerContext *context, const PeerTransport *transport, size_t size, Account *account);
void peer_mark_watched(Peer *peer, PeerList *watched_peers);

/* For transports, on a watched peer: releases its resources and wakes `disconnect_waiters`. */
void peer_disconnect(Peer *peer);

Peer *peer_ref(Peer *peer);
Peer *peer_unref(Peer *peer);
DEFINE_CLEANUP(Peer *, peer_unref)

/* Ensures that a disconnect is detected, never within this call. Returns 0 or more, or a negative errno. */
int peer_watch(Peer *peer);

/* Watches the peer, and calls `on_disconnect` when it disconnects. waiter_remove() undoes it. */
int peer_add_disconnect_waiter(Peer *peer, Waiter *waiter,
                               void (*on_disconnect)(Waiter *, const TaskOutcome *unused));

/* Declares the cost of the next message for peer_send(), which sd-bus does not report. Small messages need
 * not be declared. If `error` is given, the message may be rejected with LimitsExceeded, now or later. */
int peer_announce_cost(Peer *peer, MessageCost cost, Error *error);

/* These return 0 or more, or a negative errno. A message to a disconnected peer is discarded. */
int peer_send(Peer *peer, sd_bus_message *message);
int peer_send_signal(Peer *peer, const char *path, const char *interface, const char *member,
                     const char *types, ...);

/* Whether the peer has so many unread messages that no more of its calls should be handled. */
bool peer_is_congested(const Peer *peer);
