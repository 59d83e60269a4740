/* The title and "Name: value" lines that `executorctl status` prints. */
#pragma once

#include <stdio.h>

#include "format/terminal.h"

/* Prints a coloured dot and `title`, without a newline. */
void print_status_title(Colour colour, const char *title);

/* Prints one line with an escaped value. An empty `name` continues the previous field. */
void print_field(const char *name, Colour colour, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Prints a wall clock time and its age, unless `usec` is 0. */
void print_time_field(const char *name, uint64_t usec);
