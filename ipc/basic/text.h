/* Validation and escaping of untrusted bytes for D-Bus strings, logs and terminals. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of the character at `text`, or 0 if D-Bus would refuse it: NUL, malformed UTF-8, a surrogate or
 * a noncharacter. `size` is at least 1. */
size_t utf8_decode(const char *text, size_t size, uint32_t *ret_character);

bool text_is_bus_string(const char *text, size_t size);

/* The length of the character at `text` if it is printable, else 0. */
size_t text_get_printable_length(const char *text, size_t size);

/* Copies `text`, writing each byte that is not printable as \n, \t, \r or \xNN. The result is NUL-terminated
 * and cut at a character boundary; 4 * size + 1 bytes always suffice. Returns `out`. */
char *text_escape(char *out, size_t out_size, const char *text, size_t size);

/* The index of `name` in `names`, whatever its letter case, or -1. */
int text_lookup(const char *const *names, size_t count, const char *name);

/* The VALUE of `assignment` if that has the form `key`=VALUE, else NULL. */
const char *text_get_assigned_value(const char *assignment, const char *key);
