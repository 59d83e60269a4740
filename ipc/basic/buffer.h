/* Growable byte strings. A nulstr (an argv, an environment) is a Buffer of NUL-terminated strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* All zeroes is the empty buffer. Once it has data, a NUL that `size` does not count follows it. */
typedef struct Buffer {
    char *data;
    size_t size;
    size_t allocated;
} Buffer;

/* These return 0 or -ENOMEM, and leave the contents unchanged on failure. */
int buffer_reserve(Buffer *buffer, size_t extra);
int buffer_append(Buffer *buffer, const void *data, size_t size);
int nulstr_append(Buffer *buffer, const void *string, size_t length);
int buffer_printf(Buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Returns the string after `string`, the first if `string` is NULL, or NULL after the last. */
const char *nulstr_next(const Buffer *buffer, const char *string);

/* Fills the empty `index` with pointers to the strings of `nulstr`, sorted by `compare`, which gets two `char
 * **` as from qsort(). Returns 0 or -ENOMEM. nulstr_index_contains() needs the same `compare`. */
typedef int StringComparator(const void *a, const void *b);
int nulstr_build_index(const Buffer *nulstr, StringComparator *compare, Buffer *index);
bool nulstr_index_contains(const Buffer *index, StringComparator *compare, const char *string);

/* Frees the data and leaves the buffer empty. */
void buffer_clear(Buffer *buffer);
