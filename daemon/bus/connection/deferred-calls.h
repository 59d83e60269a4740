/* Calls that wait for their sender to be identified, for an asynchronous check, or until their sender has
 * read its earlier replies on the broker. A peer's calls stay in order: each is put back into the
 * connection's read queue when the one before it has passed the message filter. */
#pragma once

#include "peer.h"

/* An asynchronous check of a peer's first deferred call. The message filter writes it. */
typedef struct CallCheck CallCheck;
struct CallCheck {
    sd_bus_slot *query;                           /* the call stays deferred while this is set */
    void (*cancel)(Peer *peer, CallCheck *check); /* called if the call is dropped while `query` is set */
    bool is_complete, has_passed;
};

/* In the next two, `fd_count` is the number of descriptors to charge for `call`; sd-bus does not report it.
 */

/* Returns 0 if `call` may be checked now, 1 if it has been deferred, or a negative errno. */
int deferred_calls_admit(Peer *peer, sd_bus_message *call, size_t fd_count, Error *error);

/* Defers an admitted `call`, unless it is deferred already, and returns its check in *ret. */
int deferred_calls_hold(Peer *peer, sd_bus_message *call, size_t fd_count, CallCheck **ret, Error *error);

/* Requires a deferred call. */
CallCheck *deferred_calls_get_first_check(Peer *peer);

/* Call it when an admitted `call` has been allowed or denied. Resumes the next one. */
void deferred_calls_release(Peer *peer, sd_bus_message *call);

/* Call it when the condition that the first call waits for may have changed. */
void deferred_calls_resume(Peer *peer);

void deferred_calls_clear(Peer *peer);
