/* NULL-terminated arrays of NAME=VALUE. A `name` parameter also accepts NAME=VALUE. */
#pragma once

#include <stdbool.h>

bool environment_entry_has_name(const char *entry, const char *name);

/* The value, or NULL. */
const char *environment_get(char *const *environment, const char *name);

/* These change an array that owns its strings. An entry replaces any of the same name. */
void environment_put(char ***environment, const char *entry);
void environment_set(char ***environment, const char *name, const char *value);
void environment_unset(char **environment, const char *name);
