/* The input of a map: its template, its column names and its items, made from the arguments and the options
 * in source_option_table.
 *
 * Several sources give their product. The first, and those linked to it, are streamed with bounded
 * read-ahead; the others are read by source_new(). Every item has passed template_check_item(): the input
 * stops at an invalid one, with an error that names its file and line. An item stays buffered until
 * source_consume().
 *
 * To read: poll source_get_fd(), call source_read() and source_parse(), then peek and consume. Whenever fewer
 * items are buffered than one command needs, the source has ended, has an error or waits for its descriptor.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "basic/buffer.h"
#include "source-options.h"

#define ITEMS_PER_TASK_AUTOMATIC 0

typedef struct Source Source;

/* `arguments` is the command, then any ":::" and "::::" lists. Without a command the source has no template
 * and no items, as for --resume. With columns or several sources, it blocks until the first item can be made.
 * Call it before task_options_get(): a command that is a line for the shell implies --shell. Returns a
 * status. */
int source_new(char **arguments, Source **ret);
Source *source_free(Source *source);

/* The arguments before the first list, as typed. */
char *const *source_get_command(const Source *source);

/* NULL without a command. */
const Buffer *source_get_template(const Source *source);

/* A nulstr with a name, possibly empty, for each field; empty without --header. */
const Buffer *source_get_column_names(const Source *source);

/* 1, the N of -n, or ITEMS_PER_TASK_AUTOMATIC for -X. */
size_t source_get_items_per_task(const Source *source);

/* The descriptor to poll for POLLIN, or -1 if no input is needed now. */
int source_get_fd(const Source *source);

/* Reads the available input without blocking. */
void source_read(Source *source);

/* Makes items of what was read. A signal that stops the map may also have killed the writer of a pipe, so
 * handle signals between the two calls: if `is_interrupted`, an unterminated last line is dropped. */
void source_parse(Source *source, bool is_interrupted);

/* Finds the item at *offset, which starts at 0, and advances *offset past it. `ret` is a nulstr of fields
 * that the source owns, valid until source_parse() or source_consume(). */
bool source_peek(const Source *source, size_t *offset, Buffer *ret);
void source_consume(Source *source, size_t item_count);

size_t source_get_buffered_count(const Source *source);
uint64_t source_get_consumed_count(const Source *source);

/* Whether the buffered items are the last, and whether, in addition, the input was read to its end without an
 * error or truncation. */
bool source_has_stopped(const Source *source);
bool source_has_ended(const Source *source);

/* Whether it has ended, and every item was consumed. */
bool source_is_done(const Source *source);

/* The message about the invalid input that follows the buffered items, or NULL. */
const char *source_get_error(const Source *source);

/* Returns a warning to print, which the caller frees, or NULL. Call it after source_parse() and
 * source_consume(), until it returns NULL. */
char *source_take_note(Source *source);

/* Whether the rest can be read to its end without waiting: files and arguments, but not a pipe. */
bool source_is_finite(const Source *source);

/* Whether the streamed input has a CR or a byte order mark, which version 0.2 left in its items. */
bool source_has_non_unix_format(const Source *source);
