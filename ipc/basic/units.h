/* Parsing and formatting of integers, booleans, time spans and sizes. Parsers ignore letter case and
 * surrounding spaces, and return 0, -EINVAL or -ERANGE. "infinity", where accepted, is UINT64_MAX. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define UNITS_TEXT_MAX 64

int parse_integer(const char *text, int64_t minimum, int64_t maximum, int64_t *ret);

/* yes, true, on, 1 and their opposites. */
int parse_boolean(const char *text, bool *ret);

/* "90s", "1.5h", "1h 30min", "infinity"; a bare number is seconds. */
int parse_timespan(const char *text, uint64_t *ret_usec);

/* "512", "64K", "1.5 GiB", "infinity"; units are powers of 1024. */
int parse_size(const char *text, uint64_t *ret_bytes);

/* These are exact: the parsers above read the same value back. They return `out`. */
char *format_timespan(char out[static UNITS_TEXT_MAX], uint64_t usec);
char *format_size(char out[static UNITS_TEXT_MAX], uint64_t bytes);
