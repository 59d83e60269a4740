#include "csv-rows.h"

#include <string.h>

#include "basic/text.h"
#include "format/allocation.h"

#define SEPARATORS ",;\t"

void rows_init(CsvRows *rows, char separator) {
    *rows = (CsvRows){.separator = separator};
    csv_init(&rows->parser, CSV_STRICT);
}

void rows_clear(CsvRows *rows) {
    csv_free(&rows->parser);
}

static void on_field(void *text, size_t size, void *userdata) {
    const CsvRows *rows = userdata;
    check_oom(nulstr_append(rows->row, text, size));
}

static void on_row_end(int terminator, void *userdata) {
    CsvRows *rows = userdata;
    rows->is_row_complete = true;
}

static bool has_only(Item line, const char *characters) {
    for (size_t i = 0; i < line.size; i++)
        if (!strchr(characters, line.text[i]))
            return false;
    return true;
}

static bool is_utf8(Item line) {
    for (size_t i = 0, length; i < line.size; i += length) {
        length = utf8_decode(line.text + i, line.size - i, &(uint32_t){0});
        if (length == 0)
            return false;
    }
    return true;
}

/* Returns which of `candidates` is in `line` outside quotes: 0 for none, and -1 for several. */
static int find_separator(Item line, const char *candidates) {
    int separator = 0;
    bool is_quoted = false;
    for (size_t i = 0; i < line.size; i++) {
        is_quoted ^= line.text[i] == '"';
        if (is_quoted || !strchr(candidates, line.text[i]))
            continue;
        if (separator != 0 && separator != line.text[i])
            return -1;
        separator = (unsigned char)line.text[i];
    }
    return separator;
}

/* Excel's "sep=;", which a spreadsheet that saves the file again may quote. Returns the separator, or 0. */
static char parse_separator_line(Item line) {
    if (line.size == strlen("\"sep=;\"") && line.text[0] == '"' && line.text[line.size - 1] == '"')
        line = (Item){line.text + 1, line.size - 2};
    if (line.size != strlen("sep=;") || strncasecmp(line.text, "sep=", 4) != 0)
        return '\0';
    return line.text[4];
}

static const char *detect_separator(CsvRows *rows, Item line) {
    int separator = find_separator(line, SEPARATORS);
    if (separator < 0 || (separator == 0 && find_separator(line, "|") != 0))
        return "does not show which character separates the columns. Name it, as in --colsep ';'";
    rows->is_single_column = separator == 0;
    rows->separator = (char)(separator ?: ',');
    return NULL;
}

/* Returns why `line` cannot start a row, or NULL. */
static const char *start_row(CsvRows *rows, Item line) {
    const char *error_message = rows->separator ? NULL : detect_separator(rows, line);
    csv_set_delim(&rows->parser, (unsigned char)rows->separator);
    rows->has_started = true;
    if (rows->is_single_column && find_separator(line, ";\t") != 0)
        return "has a semicolon or a tab, but the first row has one column. Remove any title above the "
               "table, "
               "or name the separator, as in --colsep ','";
    return error_message;
}

const char *rows_add_line(CsvRows *rows, Item line, Buffer *row) {
    if (!is_utf8(line))
        return "is not UTF-8. Save the file as \"CSV UTF-8\", or convert it: iconv -f WINDOWS-1252 -t UTF-8";
    if (rows->open_row_size == 0) {
        if (has_only(line, rows->separator ? " \t" : SEPARATORS " \""))
            return NULL;
        if (!rows->has_started && parse_separator_line(line)) {
            rows->separator = (char)(rows->separator ?: parse_separator_line(line));
            return NULL;
        }
        const char *error_message = start_row(rows, line);
        if (error_message)
            return error_message;
    }

    rows->row = row;
    rows->is_row_complete = false;
    if (csv_parse(&rows->parser, line.text, line.size, on_field, on_row_end, rows) < line.size ||
        csv_parse(&rows->parser, "\n", 1, on_field, on_row_end, rows) < 1) {
        if (csv_error(&rows->parser) != CSV_EPARSE)
            exit_out_of_memory();
        return "is malformed CSV: a field with a double quote must be in double quotes, with the inner one "
               "doubled";
    }
    rows->open_row_size = rows->is_row_complete ? 0 : rows->open_row_size + line.size + 1;
    return rows->open_row_size > READ_AHEAD_BYTES ? "has a quoted field that does not end within 1 MiB"
                                                  : NULL;
}
