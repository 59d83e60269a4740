/* The operations on a client's Subscription. */
#pragma once

#include "client.h"

/* Restores the retained history and the subscription on a new connection, and calls the handler for the tasks
 * that have finished since the last one reported. Blocks. Returns 0 or a negative errno. */
int client_restore_subscription(ExecutorClient *client);
