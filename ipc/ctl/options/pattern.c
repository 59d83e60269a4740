#include "pattern.h"

#include <regex.h>
#include <stddef.h>

#include "format/allocation.h"

bool pattern_matches(const char *pattern, const char *text) {
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        exit_out_of_memory();
    bool matches = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return matches;
}
