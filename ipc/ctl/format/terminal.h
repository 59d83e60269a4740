/* Colour, terminal width and the display width of text. */
#pragma once

#include <stdio.h>

#include "executor-client.h"

typedef enum Colour {
    COLOUR_NONE,
    COLOUR_BOLD,
    COLOUR_DIM,
    COLOUR_RED,
    COLOUR_GREEN,
    COLOUR_YELLOW,
    COLOUR_BLUE,
} Colour;

/* Returns the escape sequence for `colour`; COLOUR_NONE resets it. It is empty if `stream` is not a terminal,
 * NO_COLOR is set or TERM is "dumb". */
const char *get_colour_sequence(FILE *stream, Colour colour);
Colour get_task_state_colour(ExecutorTaskState state);

/* Prints `text`, escaped, to standard output. */
void print_text(Colour colour, const char *text);

/* Returns the width of the terminal on `fd`, which $COLUMNS overrides; 0 if `fd` is not a terminal. */
size_t get_terminal_columns(int fd);

bool locale_is_utf8(void);

/* Returns the size in bytes of the longest prefix of the escaped `text` that fits in `columns`, and its width
 * in *ret_columns. */
size_t measure_text_prefix(const char *text, size_t columns, size_t *ret_columns);
