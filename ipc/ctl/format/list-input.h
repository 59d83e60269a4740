/* Reads the items of `map` and `call --lines` from a descriptor, with bounded read-ahead. An item stays
 * buffered until input_consume().
 *
 * Line input is normalized for encoding and line endings. Items with another delimiter are not modified. */
#pragma once

#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>

#include "basic/buffer.h"

#define READ_AHEAD_BYTES (1U << 20) /* for input_fill(), and so the longest item of a map */

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define CONTROL_Z "\x1a"

typedef struct Item {
    const char *text; /* not NUL-terminated; valid until the next read */
    size_t size;
} Item;

/* Set the first four fields, and leave the rest zero. */
typedef struct Input {
    int fd; /* not owned */
    char delimiter;
    bool keeps_blank_lines; /* as empty items */
    bool is_csv;            /* quotes, separators and blanks are left to the CSV parser */

    Buffer raw; /* read, and not yet decoded */
    bool is_encoding_known;
    iconv_t decoder; /* NULL unless the input is UTF-16 or UTF-32 */
    Buffer line;     /* decoded, and not yet terminated */
    uint64_t line_count;
    bool follows_cr;
    bool has_non_unix_format;   /* has a CR or byte order mark, so no Unix tool wrote it */
    const char *error_message;  /* why line `line_count` + 1 is invalid; reading stops there */
    uint64_t first_padded_line; /* the first line with trailing blanks or double quotes, or 0 */

    Buffer data;
    size_t start;
    uint64_t consumed_count; /* items */
    bool has_ended;
    bool is_truncated; /* the writer may have been killed: an unterminated tail is dropped */
} Input;

void input_clear(Input *input);

/* Reads once, at most `size` bytes, without waiting. Returns 0 or a negative errno, such as -EAGAIN. */
int input_read(Input *input, size_t size);

/* Reads the available input without blocking. Returns 0 or a negative errno. */
int input_fill(Input *input);

/* Whether input_fill() can buffer more input. */
bool input_has_capacity(const Input *input);

/* Prints `error_message`, and returns the exit status. */
int input_report_error(const Input *input);

/* Finds the item at *offset bytes after the consumed items, and advances *offset past it. */
bool input_peek(const Input *input, size_t *offset, Item *ret);
bool input_has_item(const Input *input);

/* Requires input_has_item(). */
Item input_consume(Input *input);

/* Whether the input reached EOF without truncation, and every item was consumed. */
bool input_is_done(const Input *input);

bool input_is_file(const Input *input);
