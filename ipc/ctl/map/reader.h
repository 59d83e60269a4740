/* Reads the records of one source of a map: a file, standard input, or the arguments after ":::". A record is
 * a nulstr of fields. */
#pragma once

#include <stdint.h>

#include "basic/buffer.h"
#include "contract/errors.h"
#include "csv-rows.h"
#include "format/list-input.h"
#include "source-options.h"

typedef enum ReadResult {
    READ_RECORD,
    READ_WOULD_BLOCK, /* reader_fill() must read more first */
    READ_END,
    READ_ERROR,
} ReadResult;

typedef struct Reader {
    const SourceOptions *options;
    char *name;             /* for messages, such as "'a.csv'" */
    char *const *arguments; /* NULL for a file */
    size_t argument_count;
    Input input;
    CsvRows csv;

    Buffer record;
    uint64_t line_number; /* on which `record` starts; or its position among the arguments */
    uint64_t consumed_count;
    Buffer header;
    size_t field_count;         /* of the header or the first record; 0 before either */
    uint64_t first_line_number; /* of the same */
    bool needs_equal_rows;      /* a record with another `field_count` is an error */

    Buffer note; /* a warning for the caller to print and clear */
    bool has_noted;
} Reader;

/* These initialize `reader`; call reader_clear() even on failure. `path` may be "-". */
int reader_open_file(Reader *reader, const SourceOptions *options, const char *path);
void reader_open_arguments(Reader *reader, const SourceOptions *options, char *const *arguments, size_t count,
                           size_t source_number);
void reader_clear(Reader *reader);

/* Reads the available input without blocking. Returns false after it has set `error`. */
bool reader_fill(Reader *reader, Error *error);

/* Sets `record` to the next record after the header. */
ReadResult reader_read_record(Reader *reader, Error *error);

/* Appends a location such as "line 3 of 'a.csv'". */
void reader_format_location(const Reader *reader, uint64_t line_number, Buffer *out);
