/* The command template of a batch, and its expansion. The syntax is stored, so it must stay compatible.
 *
 * A template is a nulstr of arguments, and an item a nulstr of one or more fields. One command takes one or
 * more items. A placeholder is {#}, the command's sequence number, or {[INDEX][MODIFIER][!FLAGS]}:
 *
 *   INDEX     A field of the item, from 1, or from -1 for the last. The argument is repeated for each item.
 *             Without INDEX, the argument is repeated for each field of each item.
 *   MODIFIER  . strips the extension, / the directory, and /. both; // leaves the directory.
 *   FLAGS     s  (splice; without INDEX) The values are separate arguments that share the surrounding text,
 * as in the shell's x"$@"y. g  (group; with INDEX) INDEX counts through the fields of all the items, and the
 * argument is not repeated. A field that does not exist is empty. d  (drop; with g) If the field does not
 * exist and the argument is empty, it is left out. p  (path) An empty field is an error. a  (arithmetic) A
 * field such as a[$(b)], which a shell's arithmetic would run, is an error.
 *
 * "{\" gives "{". Any other text is literal, and no placeholder is implied. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "basic/buffer.h"
#include "errors.h"

/* The message of an error from template_check_item() starts with this. */
#define TEMPLATE_ITEM_SUBJECT "The item "

/* These return 0 or a negative errno. All but the first need a template that passed template_check(). */
int template_check(const Buffer *template, Error *error);
int template_check_item(const Buffer *template, const Buffer *item, Error *error);

/* Appends the command for `item_count` checked items, at least 1, to the nulstr `argv`. For several items, or
 * with the flag g, it can still fail with -EINVAL: the command is too large, or lacks a field with the flag
 * p. On failure `argv` keeps its contents. */
int template_expand(const Buffer *template, const Buffer *items, size_t item_count, uint64_t sequence_number,
                    Buffer *argv, Error *error);

/* For a template without the flag g, the base size plus the sizes of a command's items is an upper bound on
 * what it takes of the kernel's ARG_MAX: its strings and their pointers. Neither allocates. */
size_t template_get_base_size(const Buffer *template);
size_t template_get_item_size(const Buffer *template, const Buffer *item);

/* Appends `text` to `out` so that it expands to itself, also next to a placeholder. Returns 0 or -ENOMEM. */
int template_escape(Buffer *out, const char *text, size_t size);
