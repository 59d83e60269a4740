#include "task-row.h"

#include "task-columns.h"

/* clang-format off */

/* The members of TaskRow apart from `result`, as X(member, type, SQL expression). */
#define ROW_FIELDS(X) \
    X(id,                INTEGER, "id") \
    X(executor,          TEXT,    "executor") \
    X(state,             STATE,   "state") \
    X(cause,             CAUSE,   "cause") \
    X(priority,          INTEGER, "priority") \
    X(attempt,           INTEGER, "attempt") \
    X(owner,             INTEGER, "owner") \
    X(stored_bytes,      INTEGER, "stored_bytes") \
    X(retried_as,        INTEGER, "retried_as") \
    X(dependency_set_id, INTEGER, "dependency_set") \
    X(submit_time,       INTEGER, "submit_time") \
    X(start_time,        INTEGER, "start_time") \
    X(finish_time,       INTEGER, "finish_time") \
    X(finish_sequence,   INTEGER, "finish_sequence") \
    X(is_attached,       INTEGER, "attached") \
    X(runner_id,         INTEGER, "iif(state = 2, runner, 0)") \
    X(user,              TEXT,    "user") \
    X(label,             TEXT,    "label") \
    X(after_label,       TEXT,    "after_label") \
    X(directory,         TEXT,    "directory") \
    X(unique_key,        TEXT,    "unique_key") \
    X(argv,              BLOB,    "argv")

#define ROW_COLUMNS "output_files" ROW_FIELDS(SQL_EXPRESSION) TASK_RESULT_COLUMNS(SQL_COLUMN)
#define OUTPUT_COLUMNS ", output, error_output"

/* clang-format on */

#define READ_FIELD(member, type, ...) COLUMN_READ_##type(&cursor, ret, member);
#define READ_RESULT(column, type, ...) COLUMN_READ_##type(&cursor, &ret->result, column);
#define FREE_FIELD(member, type, ...) COLUMN_FREE_##type(row->member);
#define FREE_RESULT(column, type, ...) COLUMN_FREE_##type(row->result.column);

void task_row_clear(TaskRow *row) {
    ROW_FIELDS(FREE_FIELD)
    TASK_RESULT_COLUMNS(FREE_RESULT)
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        buffer_clear(&row->result.output[stream]);
    *row = (TaskRow){};
}

const char *task_row_get_columns(bool with_output) {
    return with_output ? ROW_COLUMNS OUTPUT_COLUMNS : ROW_COLUMNS;
}

int task_row_read(sqlite3_stmt *row, bool with_output, TaskRow *ret) {
    *ret = (TaskRow){};
    DbCursor cursor = {.row = row};
    int64_t output_files = db_cursor_read_integer(&cursor);
    ROW_FIELDS(READ_FIELD)
    TASK_RESULT_COLUMNS(READ_RESULT)
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        ret->result.output_in_file[stream] = output_files & (1 << stream);
        if (with_output)
            ret->result.output[stream] = db_cursor_copy_blob(&cursor);
    }
    if (cursor.error < 0)
        task_row_clear(ret);
    return cursor.error;
}

static int read_without_output(sqlite3_stmt *row, void *task) {
    return task_row_read(row, false, task);
}

static int read_with_output(sqlite3_stmt *row, void *task) {
    return task_row_read(row, true, task);
}

int store_read_task(Db *db, uint64_t id, bool with_output, TaskRow *ret) {
    const char *sql = with_output ? "SELECT " ROW_COLUMNS OUTPUT_COLUMNS " FROM tasks WHERE id = ?1"
                                  : "SELECT " ROW_COLUMNS " FROM tasks WHERE id = ?1";
    return db_query(db, sql, DB_VALUES(DB_INT(id)), with_output ? read_with_output : read_without_output,
                    ret);
}
