/* Argument checks that task options, filters and methods share. Each returns 0 or more, or a negative errno.
 * `name` identifies the argument in `error`. */
#pragma once

#include <systemd/sd-bus.h>

#include "basic/buffer.h"
#include "contract/errors.h"

int check_label_length(const char *name, const char *label, Error *error);

/* Reads an ay or an at, replacing the content of `buffer`. `limit` counts elements. */
int read_limited_array(sd_bus_message *call, char type, const char *name, size_t limit, Buffer *buffer,
                       Error *error);
