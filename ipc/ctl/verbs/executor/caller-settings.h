/* Resolves the settings of `create` and `set` against the caller's working directory and environment. */
#pragma once

#include "executor-client.h"

/* Copies the KEY=VALUE `assignments`, with a relative WorkingDirectory and the Launcher's program resolved,
 * and with the Environment and WorkingDirectory that a WorkerCommand needs. `current` is the executor, or
 * NULL for a new one. The caller frees the result with strv_free(). */
char **caller_settings_resolve(char *const *assignments, const ExecutorInfo *current);
