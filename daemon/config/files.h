/* Finds CONFIG/executors.d/NAME.conf and the drop-ins in NAME.conf.d. */
#pragma once

#include "parser.h"

/* May take ownership of file->settings. */
typedef int ConfigFileHandler(ConfigFile *file, void *userdata, Error *error);

/* Calls `handler` for each executor that has a file or a drop-in, in path order. Appends each error,
 * including those of `handler`, to *errors as "FILE:LINE: cause", and each ignored file that looks like
 * configuration to *warnings. Returns the file count, or a negative errno (also added to *errors) if
 * executors.d cannot be listed. */
int config_files_read(const char *config_path, bool system, ConfigFileHandler *handler, void *userdata,
                      char ***errors, char ***warnings);
