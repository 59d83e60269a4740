/* executorctl status ID */
#pragma once

#include "executor-client.h"

/* Returns a status. */
int print_task_status(ExecutorClient *client, uint64_t id);
