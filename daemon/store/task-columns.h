/* The columns of the `tasks` table that hold a task's options and results.
 *
 * The SQL strings, bound values, row readers and destructors are generated from these tables at compile time.
 * To add a column, add a struct member with the column's name, a row here, and a step in formats.c. */
#pragma once

#include "contract/task-state.h"
#include "db.h"

_Static_assert(TASK_WAITING == 0 && TASK_QUEUED == 1 && TASK_RUNNING == 2 && TASK_SUCCEEDED == 3 &&
                   TASK_FAILED == 4 && TASK_TIMED_OUT == 5 && TASK_CANCELLED == 6 && TASK_LOST == 8 &&
                   TASK_STATE_COUNT == 9,
               "The store's SQL contains these numbers.");

/* clang-format off */

/* Members of TaskSpec that are stored in the row, and read back when an attempt starts.
 *
 * X(column, type, is_replaced_on_retry)
 *   type                  INTEGER, TEXT, or OPTIONAL: an integer that is NULL unless has_COLUMN is set
 *   is_replaced_on_retry  whether a retry takes the value of its `spec` instead of the stored one; it may use
 *                         `given_options`, a mask of SubmissionOption */
#define TASK_OPTION_COLUMNS(X) \
    X(priority,        INTEGER,  given_options & OPTION_PRIORITY) \
    X(retries,         INTEGER,  given_options & OPTION_RETRIES) \
    X(separate_stderr, INTEGER,  given_options & OPTION_SEPARATE_STDERR) \
    X(timeout_usec,    INTEGER,  spec->timeout_usec != 0) \
    X(exit_type,       OPTIONAL, spec->has_exit_type) \
    X(output_limit,    INTEGER,  true) \
    X(halt_group,      INTEGER,  true) \
    X(umask,           INTEGER,  false) \
    X(input_mode,      INTEGER,  false) \
    X(after_label,     TEXT,     false) \
    X(directory,       TEXT,     false)

/* Buffer members of TaskSpec that are stored once in `blobs`; the column holds the blob's id, or 0. They move
 * to a task's retry, and are erased when it succeeds.
 *
 * X(column, type, corruption)
 *   type        BYTES or LIST (NUL-terminated strings), stored unless empty; or OPTIONAL_LIST, stored if the
 *               member has_COLUMN is set
 *   corruption  the message if the blob is missing or truncated */
#define TASK_BLOB_COLUMNS(X) \
    X(environment,           OPTIONAL_LIST, "its environment is missing or truncated") \
    X(inherited_environment, OPTIONAL_LIST, "its environment is missing or truncated") \
    X(attributes,            LIST,          "its process attributes are missing or truncated") \
    X(input,                 BYTES,         "its input is missing")

/* Members of TaskResultRow that are written when an attempt ends.
 *
 * X(column, type, value)
 *   type   INTEGER or TEXT
 *   value  an expression of the arguments `result` and `error` of store_end_attempt() */
#define TASK_RESULT_COLUMNS(X) \
    X(exit_code,                INTEGER, result->exit_code) \
    X(signal,                   INTEGER, result->signal) \
    X(cpu_usec,                 INTEGER, result->cpu_usec) \
    X(memory_peak,              INTEGER, result->memory_peak) \
    X(output_bytes,             INTEGER, result->output[STREAM_OUTPUT].size + \
                                         result->output[STREAM_ERROR].size) \
    X(omitted_output_bytes,     INTEGER, result->omitted_output_bytes) \
    X(terminated_process_count, INTEGER, result->terminated_process_count) \
    X(error,                    TEXT,    error)

/* clang-format on */

/* Arguments for X that continue a list in SQL. SQLite numbers a plain `?` after the highest parameter before
 * it, so those follow a statement's numbered parameters. */
#define SQL_COLUMN(column, ...) ", " #column
#define SQL_PARAMETER(column, ...) ", ?"
#define SQL_EXPRESSION(member, type, sql) ", " sql

/* For each type: the DbValue of a member, how to read it from a DbCursor, and how to free it. */
#define COLUMN_VALUE_INTEGER(object, member) DB_INT((object)->member)
#define COLUMN_VALUE_OPTIONAL(object, member) DB_INT_OR_NULL((object)->has_##member, (object)->member)
#define COLUMN_VALUE_TEXT(object, member) DB_TEXT((object)->member)

#define COLUMN_READ_INTEGER(cursor, object, member)                                                          \
    (object)->member = (__typeof__((object)->member))db_cursor_read_integer(cursor)
#define COLUMN_READ_OPTIONAL(cursor, object, member)                                                         \
    ((object)->has_##member = !db_cursor_is_null(cursor), COLUMN_READ_INTEGER(cursor, object, member))
#define COLUMN_READ_TEXT(cursor, object, member) (object)->member = db_cursor_copy_text(cursor)
#define COLUMN_READ_BORROWED_TEXT(cursor, object, member) (object)->member = db_cursor_read_text(cursor)
#define COLUMN_READ_BLOB(cursor, object, member) (object)->member = db_cursor_copy_blob(cursor)
#define COLUMN_READ_STATE(cursor, object, member) (object)->member = task_column_read_state(cursor)
#define COLUMN_READ_CAUSE(cursor, object, member) (object)->member = task_column_read_cause(cursor)

#define COLUMN_FREE_INTEGER(value)
#define COLUMN_FREE_OPTIONAL(value)
#define COLUMN_FREE_STATE(value)
#define COLUMN_FREE_CAUSE(value)
#define COLUMN_FREE_TEXT(value) free(value)
#define COLUMN_FREE_BLOB(value) buffer_clear(&(value))

/* These replace a value that is out of range, since callers use it as an array index. */
static inline TaskState task_column_read_state(DbCursor *cursor) {
    uint64_t state = (uint64_t)db_cursor_read_integer(cursor);
    return state < TASK_STATE_COUNT ? (TaskState)state : TASK_LOST;
}

static inline TaskCause task_column_read_cause(DbCursor *cursor) {
    uint64_t cause = (uint64_t)db_cursor_read_integer(cursor);
    return cause < TASK_CAUSE_COUNT ? (TaskCause)cause : CAUSE_NONE;
}
