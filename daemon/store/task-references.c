#include "task-references.h"

#include "blobs.h"

#define READ_BLOB_ID(column, ...) references->blobs.column = db_cursor_read_integer(&cursor);
#define RELEASE_BLOB(column, ...) r = r < 0 ? r : blob_release(db, references->blobs.column);

static int read_references(sqlite3_stmt *row, void *userdata) {
    TaskReferences *references = userdata;
    DbCursor cursor = {.row = row};
    references->dependency_set_id = (uint64_t)db_cursor_read_integer(&cursor);
    references->has_succeeded = db_cursor_read_integer(&cursor);
    references->was_retried = db_cursor_read_integer(&cursor);
    references->has_label = db_cursor_read_integer(&cursor);
    references->is_attached = db_cursor_read_integer(&cursor);
    references->has_items = db_cursor_read_integer(&cursor);
    TASK_BLOB_COLUMNS(READ_BLOB_ID)
    return 0;
}

int task_references_load(Db *db, uint64_t id, TaskReferences *ret) {
    /* clang-format off */
    static const char sql[] = "SELECT dependency_set, state = 3, retried_as != 0, label IS NOT NULL, attached,"
                              " part != 0"
                              TASK_BLOB_COLUMNS(SQL_COLUMN) " FROM tasks WHERE id = ?1";
    /* clang-format on */
    return db_query(db, sql, DB_VALUES(DB_INT(id)), read_references, ret);
}

int task_references_release_blobs(Db *db, const TaskReferences *references) {
    int r = 0;
    TASK_BLOB_COLUMNS(RELEASE_BLOB)
    return r;
}
