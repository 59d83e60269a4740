/* Parses a command line against option tables. */
#pragma once

#include <stdbool.h>

#include "option.h"

/* Parses the options after argv[0]. `verb` is NULL for the options that precede the verb. `tables` is
 * NULL-terminated, and the first table with a given letter or name takes precedence. *ret_arguments points
 * into `argv`, which may be reordered. Returns a status. */
int options_parse(const char *verb, const Option *const *tables, bool stop_at_argument, char **argv,
                  char ***ret_arguments);
