/* Formats the progress of a batch. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "basic/units.h"

/* A bar of `width` columns, which is full only if `done` has reached a `total` above 0. The caller frees it.
 */
char *format_progress_bar(uint64_t done, uint64_t total, size_t width);

/* "250/s", "2.5/s", "12/min" or "1.5/h". Returns `out`. */
char *format_rate(char out[static UNITS_TEXT_MAX], double per_second);
