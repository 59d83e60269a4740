#include "table.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "allocation.h"
#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "terminal.h"
#include "values.h"

static size_t count_columns(const Table *table) {
    size_t count = 1;
    while (table->columns[count].title)
        count++;
    return count;
}

void table_add(Table *table, Colour colour, const char *format, ...) {
    _cleanup_free_ char *raw = NULL;
    va_list arguments;
    va_start(arguments, format);
    check_oom(vasprintf(&raw, format, arguments));
    va_end(arguments);

    _cleanup_free_ char *text = escape_text(raw);
    char colour_code = (char)('0' + colour);
    check_oom(buffer_append(&table->cells, &colour_code, 1));
    check_oom(nulstr_append(&table->cells, text, strlen(text)));

    size_t width, *widest = &table->widths[table->cell_count++ % count_columns(table)];
    measure_text_prefix(text, SIZE_MAX, &width);
    if (width > *widest)
        *widest = width;
}

/* Removes `excess` characters, each from the column that is furthest above its min_width. */
static void shrink_columns(const Table *table, size_t *widths, size_t count, size_t excess) {
    for (; excess > 0; excess--) {
        size_t widest_index = 0, largest_slack = 0;
        for (size_t i = 0; i < count; i++) {
            size_t min_width = table->columns[i].min_width;
            if (min_width > 0 && widths[i] > min_width + largest_slack) {
                largest_slack = widths[i] - min_width;
                widest_index = i;
            }
        }
        if (largest_slack == 0)
            return;
        widths[widest_index]--;
    }
}

static void compute_widths(const Table *table, size_t *widths, size_t count, size_t limit) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        size_t title = strlen(table->columns[i].title), width = table->widths[i];
        widths[i] = width == 0 && table->columns[i].is_optional ? 0 : width > title ? width : title;
        if (widths[i] > limit)
            widths[i] = limit;
        total += widths[i] > 0 ? widths[i] + TABLE_COLUMN_GAP : 0;
    }
    if (total > TABLE_COLUMN_GAP && total - TABLE_COLUMN_GAP > limit)
        shrink_columns(table, widths, count, total - TABLE_COLUMN_GAP - limit);
}

/* The state of the row being printed. Spaces are deferred until text follows, to avoid trailing spaces. */
typedef struct Line {
    size_t remaining_width;
    size_t pending_spaces;
} Line;

static void print_cell(Line *line, const Column *column, size_t width, Colour colour, const char *text) {
    if (width == 0 || line->remaining_width == 0)
        return;
    width = width < line->remaining_width ? width : line->remaining_width;
    line->remaining_width -=
        line->remaining_width - width > TABLE_COLUMN_GAP ? width + TABLE_COLUMN_GAP : line->remaining_width;

    const char *ellipsis = "";
    size_t used, bytes = measure_text_prefix(text, width, &used);
    if (text[bytes]) {
        ellipsis = locale_is_utf8() ? "…" : "~";
        bytes = measure_text_prefix(text, width - 1, &used);
        used++;
    }

    line->pending_spaces += column->is_right_aligned ? width - used : 0;
    if (*text) {
        bool coloured = colour != COLOUR_NONE;
        printf("%*s%s%.*s%s%s", (int)TAKE(line->pending_spaces, 0), "",
               coloured ? get_colour_sequence(stdout, colour) : "", (int)bytes, text, ellipsis,
               coloured ? get_colour_sequence(stdout, COLOUR_NONE) : "");
    }
    line->pending_spaces += TABLE_COLUMN_GAP + (column->is_right_aligned ? 0 : width - used);
}

void table_print(Table *table) {
    size_t count = count_columns(table), widths[TABLE_COLUMNS_MAX] = {};
    size_t limit = get_terminal_columns(STDOUT_FILENO) ?: SIZE_MAX;
    compute_widths(table, widths, count, limit);

    if (!TAKE(table->has_printed_header, true)) {
        Line line = {.remaining_width = limit};
        for (size_t i = 0; i < count; i++)
            print_cell(&line, &table->columns[i], widths[i], COLOUR_BOLD, table->columns[i].title);
        putchar('\n');
    }
    for (const char *cell = nulstr_next(&table->cells, NULL); cell;) {
        Line line = {.remaining_width = limit};
        for (size_t i = 0; cell && i < count; i++, cell = nulstr_next(&table->cells, cell))
            print_cell(&line, &table->columns[i], widths[i], (Colour)(cell[0] - '0'), cell + 1);
        putchar('\n');
    }
    table->cells.size = 0;
}

void table_clear(Table *table) {
    buffer_clear(&table->cells);
}
