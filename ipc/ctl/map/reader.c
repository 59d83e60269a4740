#include "reader.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "basic/cleanup.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "format/values.h"

static void initialize_reader(Reader *reader, const SourceOptions *options) {
    *reader = (Reader){
        options,
        .input = {.fd = -1,
                  .delimiter = options->delimiter,
                  .keeps_blank_lines = true,
                  .is_csv = options->csv},
        .needs_equal_rows = options->csv || options->header,
    };
    rows_init(&reader->csv, options->csv_separator);
}

int reader_open_file(Reader *reader, const SourceOptions *options, const char *path) {
    initialize_reader(reader, options);
    bool is_standard_input = strcmp(path, "-") == 0;
    check_oom(is_standard_input ? asprintf(&reader->name, "the input")
                                : asprintf(&reader->name, "'%s'", path));
    reader->input.fd = is_standard_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (reader->input.fd < 0)
        return print_error("Cannot read the items in '%s': %s.", path, strerror(errno));
    if (isatty(reader->input.fd))
        print_message("Reading items from the terminal. Ctrl-D ends them.");
    return 0;
}

void reader_open_arguments(Reader *reader, const SourceOptions *options, char *const *arguments, size_t count,
                           size_t source_number) {
    initialize_reader(reader, options);
    check_oom(asprintf(&reader->name, "source %zu", source_number));
    reader->arguments = arguments;
    reader->argument_count = count;
    reader->input.has_ended = true;
}

void reader_clear(Reader *reader) {
    if (reader->input.fd > STDIN_FILENO)
        close(reader->input.fd);
    input_clear(&reader->input);
    rows_clear(&reader->csv);
    buffer_clear(&reader->record);
    buffer_clear(&reader->header);
    free(reader->name);
}

bool reader_fill(Reader *reader, Error *error) {
    int r = input_fill(&reader->input);
    if (r < 0)
        error_format(error, ERROR_FAILED, "Cannot read %s: %s.", reader->name, strerror(-r));
    return r >= 0;
}

static bool reads_lines(const Reader *reader) {
    return !reader->arguments && reader->options->delimiter == '\n';
}

void reader_format_location(const Reader *reader, uint64_t line_number, Buffer *out) {
    const char *unit = reader->arguments ? "argument" : reads_lines(reader) ? "line" : "record";
    check_oom(buffer_printf(out, "%s %" PRIu64 " of %s", unit, line_number, reader->name));
}

static ReadResult reject_record(const Reader *reader, const char *predicate, Error *error) {
    _cleanup_(buffer_clear) Buffer location = {};
    reader_format_location(reader, reader->line_number, &location);
    error_format(error, ERROR_INVALID_ARGS, "%c%s %s.", toupper((unsigned char)*location.data),
                 location.data + 1, predicate);
    return READ_ERROR;
}

/* Lines */

static bool take_line(Reader *reader, Item *ret) {
    if (reader->arguments && reader->consumed_count < reader->argument_count) {
        const char *argument = reader->arguments[reader->consumed_count];
        *ret = (Item){argument, strlen(argument)};
    } else if (!reader->arguments && input_has_item(&reader->input)) {
        *ret = input_consume(&reader->input);
    } else {
        return false;
    }
    reader->consumed_count++;
    if (reader->csv.open_row_size == 0) {
        reader->line_number = reader->consumed_count;
        reader->record.size = 0;
    }
    return true;
}

/* Why take_line() has no line. */
static ReadResult get_stop_reason(Reader *reader, Error *error) {
    const Input *input = &reader->input;
    if (input->has_ended && reader->csv.open_row_size > 0 && !input->is_truncated)
        return reject_record(reader, "is malformed CSV: a double quote is never closed", error);
    if (input->has_ended)
        return READ_END;
    if (input_has_capacity(input))
        return READ_WOULD_BLOCK;
    reader->line_number = reader->consumed_count + 1;
    return reject_record(reader,
                         input->error_message
                             ?: input->delimiter ? "is longer than 1 MiB; if NUL ends each item, use -0"
                                                 : "is longer than 1 MiB; if it has lines, leave out -0",
                         error);
}

/* Fields */

static void append_trimmed_field(Buffer *record, const char *text, size_t size) {
    for (; size > 0 && isspace((unsigned char)*text); size--)
        text++;
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    check_oom(nulstr_append(record, text, size));
}

static void split_columns(Reader *reader, Item line) {
    _cleanup_free_ char *copy = check_alloc(strndup(line.text, line.size));
    regoff_t start = 0, size = (regoff_t)line.size;
    for (regmatch_t match = {0, size};
         regexec(&reader->options->column_pattern, copy, 1, &match, REG_STARTEND) == 0 && match.rm_eo > start;
         match = (regmatch_t){start, size}) {
        append_trimmed_field(&reader->record, copy + start, (size_t)(match.rm_so - start));
        start = match.rm_eo;
    }
    append_trimmed_field(&reader->record, copy + start, (size_t)(size - start));
}

static bool is_empty_record(const Buffer *record) {
    for (const char *field = NULL; (field = nulstr_next(record, field));)
        if (*field)
            return false;
    return true;
}

/* Sets `record` to the fields of `line`. Returns NULL, or why it is invalid. */
static const char *parse_line(Reader *reader, Item line) {
    if (memchr(line.text, '\0', line.size))
        return "contains a NUL byte; if NUL ends each item, use -0";
    if (reader->options->csv)
        return rows_add_line(&reader->csv, line, &reader->record);
    if (line.size == 0 && (reads_lines(reader) || reader->options->skips_empty))
        return NULL;
    if (reader->options->has_columns)
        split_columns(reader, line);
    else
        check_oom(nulstr_append(&reader->record, line.text, line.size));
    return NULL;
}

static size_t count_fields(const Buffer *record) {
    size_t count = 0;
    for (const char *field = NULL; (field = nulstr_next(record, field));)
        count++;
    return count;
}

/* A spreadsheet also saves columns that once had content. Returns the number of fields that remain. */
static size_t drop_empty_columns(Buffer *record, size_t minimum_count) {
    size_t count = count_fields(record);
    for (; count > minimum_count && record->data[record->size - 2] == '\0'; count--)
        record->size--;
    return count;
}

static void store_header(Reader *reader) {
    for (const char *name = NULL; (name = nulstr_next(&reader->record, name));)
        append_trimmed_field(&reader->header, name, strlen(name));
    reader->field_count = drop_empty_columns(&reader->header, 1);
    reader->first_line_number = reader->line_number;
}

static ReadResult check_record(Reader *reader, Error *error) {
    Buffer *record = &reader->record;
    if (reader->field_count == 0) {
        reader->field_count = count_fields(record);
        reader->first_line_number = reader->line_number;
    }
    if (!reader->needs_equal_rows)
        return READ_RECORD;
    size_t count = drop_empty_columns(record, reader->field_count);
    if (count > 1 && record->size == reader->header.size &&
        memcmp(record->data, reader->header.data, record->size) == 0)
        return reject_record(reader, "repeats the header, as when files are concatenated. Remove it", error);
    if (count == reader->field_count)
        return READ_RECORD;
    _cleanup_(buffer_clear) Buffer predicate = {};
    check_oom(buffer_printf(&predicate, "has %zu column%s, but the %s has %zu", count,
                            get_plural_suffix(count), reader->options->header ? "header" : "first row",
                            reader->field_count));
    if (count > reader->field_count)
        check_oom(buffer_printf(
            &predicate, ". Remove any title above the table, and quote a field that contains the separator"));
    return reject_record(reader, predicate.data, error);
}

/* Notes where the input may not mean what its author intended. Padding may be part of a file name, and quotes
 * part of a value, so both stay. */
static void add_note(Reader *reader) {
    const char *text = NULL;
    if (!reader->options->has_columns && reader->line_number == reader->input.first_padded_line)
        text = "ends in white space or is in quotes. Those stay in the item";
    else if (reader->options->has_columns && !reader->options->csv &&
             (*reader->record.data == '"' || memmem(reader->record.data, reader->record.size, "\0\"", 2)))
        text = "has a column that starts with a double quote. Only --csv interprets quotes";
    if (!text || TAKE(reader->has_noted, true))
        return;
    check_oom(buffer_printf(&reader->note, "Note: "));
    reader_format_location(reader, reader->line_number, &reader->note);
    check_oom(buffer_printf(&reader->note, " %s.", text));
}

ReadResult reader_read_record(Reader *reader, Error *error) {
    for (Item line; take_line(reader, &line);) {
        const char *error_message = parse_line(reader, line);
        if (error_message)
            return reject_record(reader, error_message, error);
        if (reader->csv.open_row_size > 0 || reader->record.size == 0 ||
            (reader->options->csv && is_empty_record(&reader->record)))
            continue;
        add_note(reader);
        if (!reader->options->header || reader->header.size > 0)
            return check_record(reader, error);
        store_header(reader);
    }
    return get_stop_reason(reader, error);
}
