/* Argument vectors as text, quoted as in a POSIX shell, without expansion. */
#pragma once

#include "buffer.h"

/* Splits at unquoted white space. Returns 0, -EINVAL for an open quote or a trailing backslash, or -ENOMEM.
 * The caller frees *ret with strv_free(). */
int argv_split(const char *text, char ***ret);

/* These append text that a shell, or argv_split(), parses into exactly the given arguments. They return 0 or
 * -ENOMEM. */
int argv_quote(Buffer *out, const char *argument);
int argv_join(Buffer *out, char *const *argv);
