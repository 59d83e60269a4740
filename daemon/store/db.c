#include "db.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define STATEMENTS_MAX 160

struct Db {
    sqlite3 *handle;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[STATEMENTS_MAX];
    char error_message[256];
};

static int set_error(Db *db, int code) {
    int system_errno = (code & 0xff) == SQLITE_IOERR || (code & 0xff) == SQLITE_CANTOPEN
                           ? sqlite3_system_errno(db->handle)
                           : 0;
    snprintf(db->error_message, sizeof(db->error_message), "%s%s%s", sqlite3_errmsg(db->handle),
             system_errno ? ": " : "", system_errno ? strerrordesc_np(system_errno) : "");

    switch (code & 0xff) {
    case SQLITE_NOMEM:
        return -ENOMEM;
    case SQLITE_FULL:
        return -ENOSPC;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR: /* the SQL does not match the schema */
        return -EUCLEAN;
    default:
        return -EIO;
    }
}

int db_open(const char *path, bool writable, Db **ret) {
    Db *db = calloc(1, sizeof(Db));
    if (!db)
        return -ENOMEM;
    *ret = db;

    int flags = (writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) | SQLITE_OPEN_NOMUTEX;
    int code = sqlite3_open_v2(path, &db->handle, flags, NULL);
    if (code != SQLITE_OK)
        return set_error(db, code);
    sqlite3_busy_timeout(db->handle, DB_BUSY_TIMEOUT_MSEC);
    return 0;
}

Db *db_close(Db *db) {
    if (!db)
        return NULL;
    for (size_t i = 0; i < STATEMENTS_MAX; i++)
        sqlite3_finalize(db->prepared[i].statement);
    sqlite3_close(db->handle);
    free(db);
    return NULL;
}

sqlite3 *db_get_handle(Db *db) {
    return db->handle;
}

const char *db_get_error_message(const Db *db) {
    return db && db->error_message[0] ? db->error_message : "out of memory";
}

int db_run_script(Db *db, const char *sql) {
    int code = sqlite3_exec(db->handle, sql, NULL, NULL, NULL);
    return code == SQLITE_OK ? 0 : set_error(db, code);
}

void db_roll_back(Db *db) {
    sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
}

static int bind_value(sqlite3_stmt *statement, int index, const DbValue *value) {
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, index, value->data, -1, SQLITE_STATIC);
    default:
        return sqlite3_bind_blob64(statement, index, value->data ?: "", value->size, SQLITE_STATIC);
    }
}

static int execute_statement(Db *db, sqlite3_stmt *statement, const DbValue *values, DbRowHandler *handler,
                             void *userdata) {
    int code = SQLITE_OK, row_count = 0, r = 0;
    int parameter_count = sqlite3_bind_parameter_count(statement);
    for (int i = 0; code == SQLITE_OK && i < parameter_count && values && values[i].type; i++)
        code = bind_value(statement, i + 1, &values[i]);

    while (r == 0 && (code == SQLITE_OK || code == SQLITE_ROW)) {
        code = sqlite3_step(statement);
        if (code == SQLITE_ROW) {
            row_count++;
            r = handler ? handler(statement, userdata) : 0;
        }
    }
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        r = set_error(db, code);

    /* A column that could not be allocated reads as empty; only sqlite3_reset() reports that. */
    if (sqlite3_reset(statement) == SQLITE_NOMEM)
        r = set_error(db, SQLITE_NOMEM);
    sqlite3_clear_bindings(statement);
    return r < 0 ? r : row_count;
}

int db_query_once(Db *db, const char *sql, const DbValue *values, DbRowHandler *handler, void *userdata) {
    sqlite3_stmt *statement;
    int code = sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL);
    if (code != SQLITE_OK)
        return set_error(db, code);
    int r = execute_statement(db, statement, values, handler, userdata);
    sqlite3_finalize(statement);
    return r;
}

int db_query(Db *db, const char *sql, const DbValue *values, DbRowHandler *handler, void *userdata) {
    for (size_t i = 0; i < STATEMENTS_MAX; i++) {
        if (!db->prepared[i].sql) {
            int code = sqlite3_prepare_v3(db->handle, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                          &db->prepared[i].statement, NULL);
            if (code != SQLITE_OK)
                return set_error(db, code);
            db->prepared[i].sql = sql;
        }
        if (db->prepared[i].sql == sql)
            return execute_statement(db, db->prepared[i].statement, values, handler, userdata);
    }
    return db_query_once(db, sql, values, handler, userdata);
}

int db_run(Db *db, const char *sql, const DbValue *values) {
    int r = db_query(db, sql, values, NULL, NULL);
    return r < 0 ? r : sqlite3_changes(db->handle);
}

static int read_integer(sqlite3_stmt *row, void *userdata) {
    *(int64_t *)userdata = sqlite3_column_int64(row, 0);
    return 0;
}

int db_query_integer(Db *db, const char *sql, const DbValue *values, int64_t *ret) {
    return db_query(db, sql, values, read_integer, ret);
}

int db_allocate(Db *db, int step, int64_t bytes) {
    sqlite3_file_control(db->handle, NULL, SQLITE_FCNTL_CHUNK_SIZE, &step);
    if (sqlite3_file_control(db->handle, NULL, SQLITE_FCNTL_SIZE_HINT, &bytes) == SQLITE_OK)
        return 0;
    strcpy(db->error_message, "the disk is full, or will not let the file grow");
    return -ENOSPC;
}

int db_column_buffer(sqlite3_stmt *row, int column, Buffer *buffer) {
    const void *data = sqlite3_column_blob(row, column);
    size_t size = (size_t)sqlite3_column_bytes(row, column);
    return size > 0 ? buffer_append(buffer, data, size) : 0;
}

int db_column_string(sqlite3_stmt *row, int column, char **ret) {
    const char *text = db_column_text(row, column);
    char *copy = text ? strdup(text) : NULL;
    if (text && !copy)
        return -ENOMEM;
    *ret = copy;
    return 0;
}

char *db_cursor_copy_text(DbCursor *cursor) {
    char *text = NULL;
    if (db_column_string(cursor->row, cursor->column++, &text) < 0)
        cursor->error = -ENOMEM;
    return text;
}

Buffer db_cursor_copy_blob(DbCursor *cursor) {
    Buffer blob = {};
    if (db_column_buffer(cursor->row, cursor->column++, &blob) < 0)
        cursor->error = -ENOMEM;
    return blob;
}
