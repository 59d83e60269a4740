/* One SQLite connection, used by one thread at a time. Calls return 0 or more, or a negative errno that
 * db_get_error_message() explains. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"

/* The daemon's own connections block each other only briefly; another program may for longer. */
#define DB_BUSY_TIMEOUT_MSEC 1000

#define STORE_PAGE_BYTES 4096

typedef struct Db Db;

typedef struct DbValue {
    int type;
    int64_t integer;
    const char *data;
    size_t size;
} DbValue;

#define DB_INT(value) ((DbValue){.type = SQLITE_INTEGER, .integer = (int64_t)(value)})
#define DB_TEXT(text) ((DbValue){.type = SQLITE_TEXT, .data = (text)}) /* NULL is NULL */
#define DB_NULL DB_TEXT(NULL)
#define DB_INT_OR_NULL(is_present, value) ((is_present) ? DB_INT(value) : DB_NULL)
#define DB_BLOB(bytes, count) ((DbValue){.type = SQLITE_BLOB, .data = (bytes), .size = (count)})

/* The values of ?1, ?2 and so on. They are borrowed until the call returns. */
#define DB_VALUES(...) ((const DbValue[]){__VA_ARGS__, {}})

/* Returns 0 for the next row, more to stop, or a negative errno. */
typedef int DbRowHandler(sqlite3_stmt *row, void *userdata);

/* Never creates the file. On failure *ret may still be set, for db_get_error_message(). */
int db_open(const char *path, bool writable, Db **ret);
Db *db_close(Db *db);
DEFINE_CLEANUP(Db *, db_close)

sqlite3 *db_get_handle(Db *db);
const char *db_get_error_message(const Db *db);

/* Runs statements that take no values. */
int db_run_script(Db *db, const char *sql);

/* Ends a failed transaction, and leaves db_get_error_message() as it is. */
void db_roll_back(Db *db);

/* `sql` is a string constant, and is prepared once. Returns the number of rows read. */
int db_query(Db *db, const char *sql, const DbValue *values, DbRowHandler *handler, void *userdata);

/* The same for SQL that is built at run time, or run only once. */
int db_query_once(Db *db, const char *sql, const DbValue *values, DbRowHandler *handler, void *userdata);

/* For a constant statement without results. Returns the number of rows changed. */
int db_run(Db *db, const char *sql, const DbValue *values);

/* For a query of one number. *ret stays as it is if there is no row. */
int db_query_integer(Db *db, const char *sql, const DbValue *values, int64_t *ret);

/* Allocates the database file up to `bytes`, in multiples of `step`. */
int db_allocate(Db *db, int step, int64_t bytes);

/* These copy a column of the current row, and return 0 or -ENOMEM. NULL text stays NULL. */
int db_column_buffer(sqlite3_stmt *row, int column, Buffer *buffer);
int db_column_string(sqlite3_stmt *row, int column, char **ret);

static inline uint64_t db_column_unsigned(sqlite3_stmt *row, int column) {
    return (uint64_t)sqlite3_column_int64(row, column);
}

static inline const char *db_column_text(sqlite3_stmt *row, int column) {
    return (const char *)sqlite3_column_text(row, column);
}

/* Reads the columns of a row in order. After a failed copy `error` is -ENOMEM, so one check at the end is
 * enough. */
typedef struct DbCursor {
    sqlite3_stmt *row;
    int column;
    int error;
} DbCursor;

static inline bool db_cursor_is_null(const DbCursor *cursor) {
    return sqlite3_column_type(cursor->row, cursor->column) == SQLITE_NULL;
}

static inline int64_t db_cursor_read_integer(DbCursor *cursor) {
    return sqlite3_column_int64(cursor->row, cursor->column++);
}

/* The text is borrowed from the row. */
static inline const char *db_cursor_read_text(DbCursor *cursor) {
    return db_column_text(cursor->row, cursor->column++);
}

/* The caller frees the result. */
char *db_cursor_copy_text(DbCursor *cursor);
Buffer db_cursor_copy_blob(DbCursor *cursor);
