/* Messages about the values of a configuration file that run-time settings override. */
#pragma once

#include "pool-config.h"

#define CONFIG_MESSAGE_MAX (ERROR_MESSAGE_MAX + sizeof(" --system"))

/* Adds a message for each value of config->file that is not in effect: to *overrides if the same setting has
 * another run-time value, and to *conflicts if it contradicts the run-time value of a different setting. */
void config_overrides_report(const PoolConfig *config, char ***overrides, char ***conflicts);

/* Replaces this executor's messages in *warnings. Returns whether *warnings changed. */
bool config_overrides_refresh(const PoolConfig *config, char ***warnings);

/* Copies `message` to `out` for the log or a terminal, adding --system to its hint if `system`. Returns
 * `out`. */
const char *config_overrides_format(char out[static CONFIG_MESSAGE_MAX], const char *message, bool system);
