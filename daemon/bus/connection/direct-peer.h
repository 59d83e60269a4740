/* The peers of the direct socket: peer-to-peer D-Bus connections, with no broker.
 *
 * They are driven here rather than by sd_bus_attach_event(), which would handle one message in each iteration
 * of the event loop and visit every connection in every iteration. */
#pragma once

#include "backlog.h"
#include "reply-batch.h"

#define REJECTED_PEERS_MAX 8

typedef struct DirectPeers {
    PeerContext *context;
    PeerList peers;
    BacklogList backlogs;
    Peer *current;                      /* the peer whose message is being handled, or NULL */
    Peer *rejected[REJECTED_PEERS_MAX]; /* a ring of peers over the connection quota, kept to receive the
                                           error */
    size_t rejected_count;
} DirectPeers;

/* Serves the accepted socket `fd`, and takes ownership of it. On failure the socket is closed. */
void direct_peers_add(DirectPeers *registry, int fd, Account *account);

/* Handles the calls that have been sent already, and makes further sends by the clients fail. */
void direct_peers_stop_reading(DirectPeers *registry);

/* The next two require a direct peer. */

/* Call it after replying to a call that holds `request_count` requests. They count against the peer's
 * MESSAGES_PER_ITERATION. */
void direct_peer_count_requests(Peer *peer, unsigned request_count);

ReplyBatch *direct_peer_get_reply_batch(Peer *peer);

/* Shuts down the socket of a direct peer that is being served. For any other peer it does nothing. */
void direct_peer_abort(Peer *peer);
