/* Aligned columns that fit the terminal. */
#pragma once

#include <stdio.h>

#include "basic/buffer.h"
#include "terminal.h"

#define TABLE_COLUMNS_MAX 16
#define TABLE_COLUMN_GAP 2

typedef struct Column {
    const char *title;     /* NULL ends the list */
    bool is_right_aligned; /* aligned to the right */
    bool is_optional;      /* omitted while all its cells are empty */
    size_t min_width;      /* the minimum width on a narrow terminal; 0 disables truncation */
} Column;

/* Set `columns`, leave the rest zero, and clear it with table_clear(). */
typedef struct Table {
    const Column *columns;
    Buffer cells; /* a nulstr; the first byte of each cell is its colour */
    size_t cell_count;
    size_t widths[TABLE_COLUMNS_MAX];
    bool has_printed_header;
} Table;

/* Adds the next cell, row by row. The text is escaped. */
void table_add(Table *table, Colour colour, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Prints the rows to standard output and drops them. Rows added later continue the same table. */
void table_print(Table *table);

void table_clear(Table *table);
