/* The peers that have called Subscribe, and the signals that are sent to single peers. */
#pragma once

#include "bus/connection/peer.h"
#include "core/task.h"

/* Both are idempotent. A subscription ends when its peer disconnects. Returns 0 or a negative errno. */
int subscriptions_add(Peer *peer);
void subscriptions_remove(Peer *peer);

/* Sends TaskFinished to each subscriber that may see `task`. */
void subscriptions_emit_task_finished(const Task *task, const TaskOutcome *outcome);

/* Call it if a signal to `peer` could not be sent. A direct subscriber is disconnected, so that it reconnects
 * instead of waiting indefinitely. */
void subscriptions_handle_lost_signal(Peer *peer);
