#include "part-outcomes.h"

#include "basic/clock.h"
#include "history-clock.h"

#define OUTCOME_COLUMNS                                                                                      \
    "part, first_item, item_count, sequence_number, id, state, cause, exit_code, signal, attempt,"           \
    " submit_time, start_time, finish_time, finish_sequence, cpu_usec, memory_peak, output_bytes,"           \
    " omitted_output_bytes"

/* Adds the row of `table` that `condition` selects to `part_counts`, ?2 times. */
#define ADD_TO_COUNTS(table, condition, finish_time)                                                         \
    "INSERT INTO part_counts SELECT part, state, " table ".id != 0, ?2 * item_count,"                        \
    " ?2 * item_count * " SQL_AWAITS_RETRY ", " finish_time " FROM " table                                   \
    " JOIN parts ON parts.id = part WHERE " condition                                                        \
    " ON CONFLICT DO UPDATE SET count = count + excluded.count,"                                             \
    " retry_count = retry_count + excluded.retry_count, finish_time = max(finish_time, "                     \
    "excluded.finish_time)"

int store_save_outcome(Db *db, uint64_t task_id) {
    const DbValue *values = DB_VALUES(DB_INT(task_id), DB_INT(1));
    int r = db_run(db,
                   ADD_TO_COUNTS("tasks", "tasks.id = ?1 AND retried_as = 0",
                                 "coalesce(finish_time + finish_time_offset, 0)"),
                   values);
    return r <= 0 ? r
                  : db_run(db,
                           "REPLACE INTO part_outcomes (" OUTCOME_COLUMNS ") SELECT " OUTCOME_COLUMNS
                           " FROM tasks WHERE id = ?1",
                           values);
}

static int count_outcome(Db *db, uint64_t part_id, uint64_t first_item, int sign) {
    return db_run(db, ADD_TO_COUNTS("part_outcomes", "part = ?1 AND first_item = ?3", "change_time"),
                  DB_VALUES(DB_INT(part_id), DB_INT(sign), DB_INT(first_item)));
}

int store_add_outcome(Db *db, uint64_t part_id, ItemRange range, TaskState state, TaskCause cause) {
    int exit_code = state == TASK_SUCCEEDED ? 0 : cause == CAUSE_NOT_STARTED ? EXIT_CANNOT_EXECUTE : -1;
    const DbValue *values =
        DB_VALUES(DB_INT(part_id), DB_INT(range.first), DB_INT(range.count), DB_INT(range.sequence_number),
                  DB_INT(state), DB_INT(cause), DB_INT(exit_code), DB_INT(now_usec(CLOCK_REALTIME)));
    int r = history_clock_save(db, 1);
    if (r >= 0)
        r = db_run(
            db,
            "REPLACE INTO part_outcomes (part, first_item, item_count, sequence_number, id, state, cause,"
            " exit_code, finish_time, finish_sequence)"
            " SELECT ?1, ?2, ?3, ?4, 0, ?5, ?6, ?7, ?8, finish_sequence FROM high_water",
            values);
    if (r >= 0)
        r = db_run(db, "UPDATE parts SET next_item = ?2 + ?3, next_sequence_number = ?4 + 1 WHERE id = ?1",
                   values);
    return r < 0 ? r : count_outcome(db, part_id, range.first, 1);
}

int store_delete_outcome(Db *db, uint64_t part_id, uint64_t first_item) {
    int r = count_outcome(db, part_id, first_item, -1);
    return r < 0 ? r
                 : db_run(db, "DELETE FROM part_outcomes WHERE part = ?1 AND first_item = ?2",
                          DB_VALUES(DB_INT(part_id), DB_INT(first_item)));
}

typedef struct RetryScan {
    uint64_t cursor;
    Buffer *ranges;
} RetryScan;

static int visit_candidate(sqlite3_stmt *row, void *userdata) {
    RetryScan *scan = userdata;
    ItemRange range = {db_column_unsigned(row, 0), db_column_unsigned(row, 1), db_column_unsigned(row, 2)};
    scan->cursor = range.first + range.count;
    return sqlite3_column_int(row, 3) ? buffer_append(scan->ranges, &range, sizeof(range)) : 0;
}

#define SELECT_CANDIDATES(table)                                                                             \
    "SELECT first_item, item_count, sequence_number, " SQL_AWAITS_RETRY " FROM parts CROSS JOIN " table      \
    " WHERE parts.id = ?1 AND part = ?1 AND first_item >= ?2"

int store_find_retry_ranges(Db *db, uint64_t part_id, uint64_t *cursor, size_t limit, Buffer *ranges) {
    /* clang-format off */
    static const char sql[] =
        SELECT_CANDIDATES("tasks INDEXED BY by_item") " AND " SQL_IS_ITEM_TASK " UNION ALL "
        SELECT_CANDIDATES("part_outcomes INDEXED BY unsuccessful_outcomes") " AND state != 3"
        " ORDER BY 1 LIMIT ?3";
    /* clang-format on */
    RetryScan scan = {*cursor, ranges};
    int r =
        db_query(db, sql, DB_VALUES(DB_INT(part_id), DB_INT(*cursor), DB_INT(limit)), visit_candidate, &scan);
    *cursor = scan.cursor;
    return r;
}

int store_count_pending_items(Db *db, uint64_t part_id, uint64_t *ret) {
    *ret = 0;
    return db_query_integer(db,
                            "SELECT iif(stop_cause, 0, max(total_items - next_item, 0)) + iif(retry_states,"
                            " (SELECT coalesce(sum(retry_count), 0) FROM part_counts WHERE part = ?1) +"
                            " (SELECT coalesce(sum(item_count), 0) FROM tasks INDEXED BY by_item"
                            " WHERE part = ?1 AND " SQL_IS_ITEM_TASK " AND " SQL_AWAITS_RETRY
                            "), 0) FROM parts WHERE id = ?1",
                            DB_VALUES(DB_INT(part_id)), (int64_t *)ret);
}
