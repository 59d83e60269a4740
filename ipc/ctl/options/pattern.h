/* Regular expressions for checking a command line. Each use compiles its pattern, so they are not for loops
 * over items. */
#pragma once

#include <stdbool.h>

/* `pattern` is a valid POSIX extended regular expression. */
bool pattern_matches(const char *pattern, const char *text);
