/* The nearest equivalent in map of each option of GNU parallel and xargs that it lacks. */
#pragma once

/* For an option that map does not have. Returns NULL if neither tool has it. */
const char *map_hints_find_unknown(const char *argument);

/* For an option that map has with another meaning. Returns NULL unless its value, in `argument` or in
 * `next_argument`, shows that the other tool's is meant. */
const char *map_hints_find_conflict(const char *argument, const char *next_argument);
