/* executorctl status --label LABEL */
#pragma once

#include "executor-client.h"

/* Returns a status. */
int print_batch_status(ExecutorClient *client, const char *label);
