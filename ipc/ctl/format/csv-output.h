/* Writes RFC 4180 CSV to standard output, so that a spreadsheet evaluates none of it. */
#pragma once

#include <stdbool.h>

/* Prints the next cell of a row. Text that would be taken for a formula gets a leading apostrophe. On a
 * terminal, control characters and invalid UTF-8 are escaped. */
void print_csv_cell(const char *text, bool is_first);
void print_csv_row_end(void);
