/* Assembles the lines of a CSV file into rows, with libcsv. */
#pragma once

#include <csv.h>
#include <stdbool.h>

#include "basic/buffer.h"
#include "format/list-input.h"

typedef struct CsvRows {
    struct csv_parser parser;
    char separator; /* 0 until it is known */
    bool has_started;
    bool is_single_column; /* no separator was given, and the first row has none */
    size_t open_row_size;  /* the bytes of a row whose quoted field continues on the next line, or 0 */
    Buffer *row;
    bool is_row_complete;
} CsvRows;

/* `separator` is 0 to detect it. */
void rows_init(CsvRows *rows, char separator);
void rows_clear(CsvRows *rows);

/* Appends the fields that `line` completes to the nulstr `row`, which is whole once open_row_size is 0. An
 * empty line and a sep= line add none. Returns NULL, or a predicate that says why the row is invalid. */
const char *rows_add_line(CsvRows *rows, Item line, Buffer *row);
