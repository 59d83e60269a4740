/* Accounts for the memory that a direct connection holds: messages that the client has not read, and a
 * message that it has sent only in part.
 *
 * sd-bus reports the number of queued messages but not their size, so large ones are announced first. A
 * congested connection is not read from, and a user who exceeds QUOTA_BACKLOG loses the connection with the
 * largest backlog. For the broker, see flow-control.h. */
#pragma once

#include "peer.h"

typedef LIST_HEAD(BacklogList, Backlog) BacklogList;

typedef struct Backlog {
    Peer *peer;
    BacklogList *list; /* of all direct connections */
    LIST_ENTRY(Backlog) link;
    MessageCost announced;                 /* not yet matched with a message in sd-bus's write queue */
    STAILQ_HEAD(, QueuedMessage) messages; /* the announced messages in that queue */
    MessageCost unread;                    /* their sum */
    uint64_t queued_count, written_count;
    size_t partial_bytes; /* of an incoming message */
    MessageCost charged;  /* to the peer's account */
    bool is_closed;
} Backlog;

void backlog_init(Backlog *backlog, Peer *peer, BacklogList *list);
void backlog_clear(Backlog *backlog);

/* See peer_announce_cost(). */
int backlog_announce_cost(Backlog *backlog, MessageCost cost, Error *error);

/* Sets `announced` to `cost`, and returns its previous value. */
MessageCost backlog_swap_announced_cost(Backlog *backlog, MessageCost cost);

void backlog_set_partial_bytes(Backlog *backlog, size_t bytes);

/* Call it after anything was sent or received. It may close this connection, or others of the same user. */
void backlog_update(Backlog *backlog);

bool backlog_is_full(const Backlog *backlog);

/* For descriptor exhaustion: a partial message may hold any number of descriptors. */
void backlog_close_partial_senders(BacklogList *list);
