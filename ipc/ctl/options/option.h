/* An option is one row of a table, which the parser, --help and completion all read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define OPTION_TABLES_MAX 4

typedef struct Option Option;

/* Stores `value` in option->target. Returns NULL, or a description of the accepted values, such as "an
 * integer". */
typedef const char *OptionParser(const Option *option, const char *value);

/* A table ends with an empty entry. */
struct Option {
    char letter; /* or 0 */
    const char *name;
    const char *value; /* the metavariable; NULL for a flag; "[=NAME]" if optional */
    OptionParser *parse;
    void *target;
    const char *help;   /* NULL for another spelling, which --help and completion leave out */
    bool is_repeatable; /* values accumulate; otherwise a second, different value is an error */
    const char
        *ignored_argument; /* of a flag: skipped if it follows, as the ":" of GNU parallel's --header */
};

static inline bool option_requires_value(const Option *option) {
    return option->value && strncmp(option->value, "[=", 2) != 0;
}

OptionParser parse_flag_option;     /* bool */
OptionParser parse_text_option;     /* const char * */
OptionParser parse_count_option;    /* uint32_t */
OptionParser parse_integer_option;  /* int32_t */
OptionParser parse_timespan_option; /* uint64_t */
OptionParser parse_ids_option;      /* appends to a Buffer of uint64_t */

/* A task id: plain decimal, from 1. */
bool parse_task_id(const char *text, uint64_t *ret);

/* Calls `parse` on each item of a comma-separated value. */
const char *parse_list_option(const Option *option, const char *value, OptionParser *parse);
