/* Formats commands, durations, sizes and times for display. Control characters are always escaped. */
#pragma once

#include <stdint.h>

#include "basic/units.h"

/* The caller frees the result. */
char *escape_text(const char *text);

/* Quotes `argv` so that bash parses the same arguments. The caller frees the result. */
char *format_command(char *const *argv);

/* Rounded: "340ms", "2.5s", "3min 20s"; "1.5M"; "Sat 2027-01-02 18:13:35 UTC". They return `out`. */
char *format_duration(char out[static UNITS_TEXT_MAX], uint64_t usec);
char *format_bytes(char out[static UNITS_TEXT_MAX], uint64_t bytes);
char *format_time(char out[static UNITS_TEXT_MAX], uint64_t usec);

static inline const char *get_plural_suffix(uint64_t count) {
    return count == 1 ? "" : "s";
}
