/* Which tasks and task fields a peer may see. In the user service every peer counts as root. */
#pragma once

#include "bus/connection/peer.h"
#include "store/task-query.h"

/* A NULL `peer` is the daemon's own user. */
bool access_is_root(const Peer *peer);

bool access_may_see_task(const Peer *peer, uid_t owner);

/* Clears the private fields of `row`, unless `peer` may see the task. */
void access_redact_task(const Peer *peer, TaskRow *row);

/* Restricts `filter` to the peer's own tasks if the call `is_modifying`, or if the filter matches on private
 * fields. */
void access_restrict_filter(const Peer *peer, TaskFilter *filter, bool is_modifying);
