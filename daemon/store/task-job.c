#include "task-job.h"

#include "blobs.h"
#include "task-columns.h"

#define SQL_BLOB_DATA(column, ...) ", " #column ", (SELECT data FROM blob_data WHERE id = " #column ")"

/* Each sets spec->COLUMN, and evaluates to whether it is intact. */
#define READ_BLOB_BYTES(column) read_bytes(&cursor, &spec->column)
#define READ_BLOB_LIST(column) read_string_list(&cursor, &spec->column, &(bool){false})
#define READ_BLOB_OPTIONAL_LIST(column) read_string_list(&cursor, &spec->column, &spec->has_##column)

#define READ_BLOB(column, type, message)                                                                     \
    if (!READ_BLOB_##type(column))                                                                           \
        job->corruption = message;
#define READ_OPTION(column, type, ...) COLUMN_READ_##type(&cursor, spec, column);

void stored_job_clear(StoredJob *job) {
    task_spec_clear(&job->spec);
    buffer_clear(&job->argv);
    job->corruption = NULL;
}

/* These read the two columns of an SQL_BLOB_DATA(), and return false if the blob is missing or truncated. */
static bool read_bytes(DbCursor *cursor, Buffer *ret) {
    bool is_present = db_cursor_read_integer(cursor) != 0;
    *ret = db_cursor_copy_blob(cursor);
    return !is_present || ret->size > 0;
}

static bool read_string_list(DbCursor *cursor, Buffer *ret, bool *ret_is_present) {
    *ret_is_present = db_cursor_read_integer(cursor) != 0;
    bool is_missing = *ret_is_present && db_cursor_is_null(cursor);
    *ret = db_cursor_copy_blob(cursor);
    return !is_missing && blob_is_string_list(ret);
}

static int read_job(sqlite3_stmt *row, void *userdata) {
    StoredJob *job = userdata;
    TaskSpec *spec = &job->spec;
    stored_job_clear(job);

    DbCursor cursor = {.row = row};
    job->attempt = (uint32_t)db_cursor_read_integer(&cursor);
    job->argv = db_cursor_copy_blob(&cursor);
    TASK_OPTION_COLUMNS(READ_OPTION)
    TASK_BLOB_COLUMNS(READ_BLOB)

    if (!blob_is_string_list(&job->argv))
        job->corruption = "its command is truncated";
    else if (spec->exit_type >= EXIT_TYPE_COUNT || spec->input_mode >= INPUT_MODE_COUNT)
        job->corruption = "its exit type or input mode is unknown";
    return cursor.error;
}

int store_read_job(Db *db, uint64_t id, StoredJob *job) {
    /* clang-format off */
    static const char sql[] = "SELECT attempt, argv" TASK_OPTION_COLUMNS(SQL_COLUMN)
                              TASK_BLOB_COLUMNS(SQL_BLOB_DATA) " FROM tasks WHERE id = ?1";
    /* clang-format on */
    return db_query(db, sql, DB_VALUES(DB_INT(id)), read_job, job);
}
