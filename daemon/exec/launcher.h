/* Passes a command through an executor's Launcher so that it runs once, with its arguments unchanged. The
 * functions return 0 or -ENOMEM, and are thread-safe. `launcher` is the setting's value, which may be empty.
 */
#pragma once

#include "basic/buffer.h"

/* Appends `launcher` and then the nulstr `command` to `argv`. `program_directory` contains executord-exec. */
int launcher_append_command(char *const *launcher, const Buffer *command, const char *program_directory,
                            Buffer *argv);

/* Appends those variables of the caller's `environment` that do not change how often the launcher runs a
 * command. */
int launcher_filter_environment(char *const *launcher, const Buffer *environment, Buffer *filtered);
