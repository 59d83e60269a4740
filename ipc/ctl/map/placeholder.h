/* Classifies braces in the command of a map as a placeholder, literal text or an error. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "basic/buffer.h"

/* What the placeholders of a command can refer to. */
typedef struct ItemLayout {
    const char *item_placeholder; /* of -I; NULL for {} */
    const Buffer *column_names;   /* a nulstr; empty without --header */
    size_t field_count;           /* of the first item; SIZE_MAX if there is no item */
    bool has_ragged_rows;         /* later items may have more fields */
    size_t items_per_command;     /* of -n, which may be 0; SIZE_MAX for -X */
    bool repeats_arguments;       /* -X or -N: x{}y is repeated for each value */
    const char *first_location;   /* of the header or the first row, for messages; NULL without columns */
} ItemLayout;

typedef enum PlaceholderKind {
    PLACEHOLDER_NONE,
    PLACEHOLDER_FIELD,
    PLACEHOLDER_NUMBER,
    PLACEHOLDER_SLOT,
} PlaceholderKind;

typedef struct Placeholder {
    PlaceholderKind kind;
    long index;       /* from 1 or -1; 0 for all fields */
    char modifier[3]; /* such as "/." */
    bool is_in_group; /* `index` counts through the items of -n */
    size_t length;
    bool is_escaped; /* PLACEHOLDER_NONE: the backslash after this brace is to be removed */
} Placeholder;

/* Matches a placeholder at `text`, which points into `line`, the arguments joined by spaces. Returns a
 * status. */
int placeholder_match(const ItemLayout *layout, const char *line, const char *text, Placeholder *ret);
