/* Asynchronous authorization through polkit. */
#pragma once

#include "bus/connection/peer.h"
#include "contract/names.h"

#define ACTION_TUNE SERVICE_NAME ".tune"
#define ACTION_SHUTDOWN SERVICE_NAME ".shutdown"
#define ACTION_MANAGE SERVICE_NAME ".manage"

/* Returns 0 if polkit has allowed `call`, 1 if it is deferred until polkit replies, or a negative errno.
 * `fd_count` is as for deferred_calls_hold(). */
int polkit_authorize(Peer *peer, sd_bus_message *call, size_t fd_count, const char *action, Error *error);
