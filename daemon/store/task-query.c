#include "task-query.h"

#include "task-columns.h"

#define ROW_BYTES 256 /* a row's numbers and index entries */

/* clang-format off */

/* The members of TaskSummary that are read from one column, as X(member, type, SQL expression). */
#define SUMMARY_FIELDS(X) \
    X(id,              INTEGER,       "id") \
    X(owner,           INTEGER,       "owner") \
    X(executor,        BORROWED_TEXT, "executor") \
    X(label,           BORROWED_TEXT, "label") \
    X(finish_time,     INTEGER,       "finish_time + finish_time_offset") \
    X(finish_sequence, INTEGER,       "finish_sequence")

/* The same for UnfinishedTask. */
#define UNFINISHED_FIELDS(X) \
    X(id,                INTEGER,       "id") \
    X(executor,          BORROWED_TEXT, "executor") \
    X(cause,             CAUSE,         "cause") \
    X(owner,             INTEGER,       "owner") \
    X(priority,          INTEGER,       "priority") \
    X(attempt,           INTEGER,       "attempt") \
    X(retries,           INTEGER,       "retries") \
    X(stored_bytes,      INTEGER,       "stored_bytes") \
    X(caller,            INTEGER,       "attached") \
    X(is_request,        INTEGER,       "coalesce(length(argv), 0) = 0") \
    X(runner,            INTEGER,       "runner") \
    X(start_mark,        INTEGER,       "start_mark") \
    X(slot_number,       INTEGER,       "slot_number") \
    X(waiting_since,     INTEGER,       "wait_stamp") \
    X(is_held,           INTEGER,       "held") \
    X(wait_group_id,     INTEGER,       "gate") \
    X(dependency_set_id, INTEGER,       "dependency_set") \
    X(submit_time,       INTEGER,       "submit_time") \
    X(due_time,          INTEGER,       "due_time") \
    X(part_id,           INTEGER,       "part") \
    X(item_count,        INTEGER,       "item_count") \
    X(after_label,       BORROWED_TEXT, "after_label") \
    X(unique_key,        BORROWED_TEXT, "unique_key")

#define SQL_OR_COLUMN(column, ...) " OR " #column

/* Once its blobs and dependency set are released, only argv remains of a task's stored_bytes. */
static const char summary_columns[] =
    "state, retried_as != 0, output_bytes,"
    " iif(dependency_set" TASK_BLOB_COLUMNS(SQL_OR_COLUMN) ", stored_bytes, length(argv))"
    SUMMARY_FIELDS(SQL_EXPRESSION);

static const char unfinished_sql[] =
    "SELECT state" UNFINISHED_FIELDS(SQL_EXPRESSION)
    " FROM tasks NOT INDEXED WHERE state NOT IN (3, 4, 5, 6, 7, 8) ORDER BY id";

/* clang-format on */

#define READ_FIELD(member, type, ...) COLUMN_READ_##type(&cursor, &task, member);

typedef struct Visitor {
    union {
        int (*row)(TaskRow *row, void *userdata);
        int (*summary)(const TaskSummary *task, void *userdata);
        int (*unfinished)(const UnfinishedTask *task, void *userdata);
    };
    void *userdata;
    const TaskFilter *filter;
} Visitor;

static int visit_row(sqlite3_stmt *row, void *userdata) {
    const Visitor *visitor = userdata;
    TaskRow task;
    int r = task_row_read(row, visitor->filter->with_output, &task);
    return r < 0 ? r : visitor->row(&task, visitor->userdata);
}

int store_list_tasks(Db *db, const TaskFilter *filter, int (*handler)(TaskRow *row, void *userdata),
                     void *userdata) {
    return task_filter_select(db, task_row_get_columns(filter->with_output), filter, "", visit_row,
                              &(Visitor){.row = handler, .userdata = userdata, .filter = filter});
}

static int visit_summary(sqlite3_stmt *row, void *userdata) {
    const Visitor *visitor = userdata;
    DbCursor cursor = {.row = row};
    TaskState state = task_column_read_state(&cursor);
    bool was_retried = db_cursor_read_integer(&cursor);
    uint64_t output_bytes = (uint64_t)db_cursor_read_integer(&cursor);
    uint64_t stored_bytes = (uint64_t)db_cursor_read_integer(&cursor);

    TaskSummary task = {.has_succeeded = state == TASK_SUCCEEDED};
    SUMMARY_FIELDS(READ_FIELD)
    task.executor = task.executor ?: "";
    task.is_resumable = task.label && (visitor->filter->resumable_states & (1U << state)) && !was_retried;
    task.bytes = task.is_resumable ? output_bytes + stored_bytes + ROW_BYTES
                                   : get_history_bytes(output_bytes, stored_bytes);
    return visitor->summary(&task, visitor->userdata);
}

int store_scan_tasks(Db *db, const TaskFilter *filter,
                     int (*handler)(const TaskSummary *task, void *userdata), void *userdata) {
    return task_filter_select(db, summary_columns, filter, "", visit_summary,
                              &(Visitor){.summary = handler, .userdata = userdata, .filter = filter});
}

static int add_count(sqlite3_stmt *row, void *counts) {
    ((uint64_t *)counts)[task_column_read_state(&(DbCursor){.row = row})] += db_column_unsigned(row, 1);
    return 0;
}

int store_count_tasks(Db *db, const TaskFilter *filter, uint64_t counts[static TASK_STATE_COUNT]) {
    TaskFilter unlimited = *filter;
    unlimited.limit = 0;
    /* Grouping as the index does needs no sorting, and neither does counting row by row. */
    bool is_grouped = !filter->by_ids;
    return task_filter_select(db, is_grouped ? "state, count(*)" : "state, 1", &unlimited,
                              is_grouped ? " GROUP BY executor, state" : "", add_count, counts);
}

static int visit_unfinished(sqlite3_stmt *row, void *userdata) {
    const Visitor *visitor = userdata;
    bool has_integer_state = sqlite3_column_type(row, 0) == SQLITE_INTEGER;
    DbCursor cursor = {.row = row};
    TaskState state = task_column_read_state(&cursor);

    UnfinishedTask task = {.state = has_integer_state ? state : TASK_LOST};
    UNFINISHED_FIELDS(READ_FIELD)
    task.executor = task.executor ?: "";
    return visitor->unfinished(&task, visitor->userdata);
}

int store_load_unfinished(Db *db, int (*handler)(const UnfinishedTask *task, void *userdata),
                          void *userdata) {
    return db_query_once(db, unfinished_sql, NULL, visit_unfinished,
                         &(Visitor){.unfinished = handler, .userdata = userdata});
}

int store_get_last_task_id(Db *db, uint64_t *ret) {
    int64_t id = 0;
    int r = db_query_integer(db, "SELECT max(id, coalesce((SELECT max(id) FROM tasks), 0)) FROM high_water",
                             NULL, &id);
    if (r >= 0)
        *ret = (uint64_t)id;
    return r;
}
