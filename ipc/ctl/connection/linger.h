/* Warns, once per user, if logging out would stop the user service and its tasks. */
#pragma once

#include "executor-client.h"

void print_linger_hint(ExecutorClient *client);
