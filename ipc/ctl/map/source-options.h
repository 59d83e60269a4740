/* The options of map that say how its input is read, and how items reach the command. */
#pragma once

#include <regex.h>
#include <stdbool.h>

#include "options/option.h"

#define ITEMS_PER_COMMAND_MAX 100000

typedef struct SourceOptions {
    char **files; /* of -a */
    char delimiter;
    bool csv, header, link, skips_empty, quote;
    const char *column_separator; /* as typed */
    const char *item_placeholder;
    size_t items_per_command; /* of -n, which may be 0; SIZE_MAX for -X */
    bool repeats_arguments;
    const char *first_name; /* of the first of these options that was given, or NULL */

    /* Set by source_options_resolve(). */
    bool has_columns;
    regex_t column_pattern; /* with columns, unless `csv` */
    char csv_separator;     /* 0 to detect it */
} SourceOptions;

extern const Option source_option_table[];

/* Checks the combination of the parsed options. Call it once. Returns a status. */
int source_options_resolve(const SourceOptions **ret);
