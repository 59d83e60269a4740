/* Reads commands and task options from a call. An option is one row of `options` in task-options.c. The
 * functions return 0 or more, or a negative errno. */
#pragma once

#include <systemd/sd-bus.h>

#include "scheduler/submission.h"

/* Appends an as or an aay to the nulstr `strings`. Returns 0 at the end of an array. */
int read_strings(sd_bus_message *call, const char *signature, const char *name, Buffer *strings,
                 Error *error);

/* Appends one argv, of type as or aay, to `commands`. Returns 0 at the end of an array. */
int read_command(sd_bus_message *call, const char *signature, Commands *commands, Error *error);

int read_task_options(sd_bus_message *call, Submission *submission, Error *error);
