/* What a connection holds of a batch until it ends: results against the history limits, and the role of a
 * part's writer. Either also keeps the batch and its Ephemeral executors. */
#pragma once

#include "bus/connection/peer.h"
#include "core/part.h"

/* These return 0 or more, or a negative errno. A second call updates the peer's claim. */
int batch_claim_results(Peer *peer, uid_t owner, const char *label, uint64_t finished_after,
                        uint64_t after_id, Error *error);
int batch_claim_writer(Peer *peer, Part *part, Error *error);

/* Busy if another connection is the part's writer: both would use the same indexes, and lose items. */
int batch_check_writer(Peer *peer, const Part *part, Error *error);

void batch_release_writer(Peer *peer, const Part *part);
