/* Starts the user daemon where no service manager does, as in a container. */
#pragma once

#include "executor-client.h"

/* Starts `executord --user`, detached, and connects `client` to it. Returns a status. */
int start_daemon(ExecutorClient *client);

/* If start_daemon() started the daemon from a more restricted process than this one, restarts it and
 * reconnects `client`. Returns a status. */
int replace_restricted_daemon(ExecutorClient *client);
