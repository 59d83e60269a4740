#include "part-delete.h"

#include <errno.h>

#define BLOCKS_PER_STEP 128
#define OUTCOMES_PER_STEP 8192
#define PARTS_PER_STEP 256

#define LABEL_HAS_TASKS                                                                                      \
    "EXISTS (SELECT 1 FROM tasks INDEXED BY by_label WHERE label = parts.label AND owner = parts.owner"

typedef struct StatusVisitor {
    PartStatusHandler *handler;
    void *userdata;
} StatusVisitor;

static int visit_status(sqlite3_stmt *row, void *userdata) {
    const StatusVisitor *visitor = userdata;
    PartStatus status = {
        .id = db_column_unsigned(row, 0),
        .identity = {(uid_t)db_column_unsigned(row, 1), db_column_text(row, 2) ?: "",
                     db_column_text(row, 3) ?: ""},
        .change_time = db_column_unsigned(row, 4),
        .has_pending_items = sqlite3_column_int(row, 5),
        .is_resumable = sqlite3_column_int(row, 6),
        .is_erased = sqlite3_column_int(row, 7),
        .has_tasks = sqlite3_column_int(row, 8),
        .has_tasks_anywhere = sqlite3_column_int(row, 9),
    };
    return visitor->handler(&status, visitor->userdata);
}

#define SELECT_STATUSES                                                                                      \
    "SELECT id, owner, label, executor,"                                                                     \
    " max(change_time, coalesce((SELECT max(finish_time) FROM part_counts WHERE part = id), 0)),"            \
    " retry_states OR (next_item < total_items AND NOT stop_cause),"                                         \
    " NOT input_complete OR next_item < total_items"                                                         \
    " OR EXISTS (SELECT 1 FROM part_counts WHERE part = id AND state != 3 AND count > 0),"                   \
    " erased, " LABEL_HAS_TASKS " AND executor = parts.executor), " LABEL_HAS_TASKS ") FROM parts WHERE "

int store_visit_part_statuses(Db *db, const TaskFilter *filter, uint64_t id, PartStatusHandler *handler,
                              void *userdata) {
    StatusVisitor visitor = {handler, userdata};
    if (id != 0)
        return db_query(db, SELECT_STATUSES "id = ?1", DB_VALUES(DB_INT(id)), visit_status, &visitor);

    const char *executors = filter->executor  ? "executor = ?1"
                            : filter->orphans ? "executor NOT IN (SELECT name FROM executors)"
                                              : "1";
    char *sql =
        sqlite3_mprintf(SELECT_STATUSES "%s%s%s ORDER BY id DESC", executors,
                        filter->label ? " AND label = ?2" : "", filter->by_owner ? " AND owner = ?3" : "");
    const DbValue *values =
        DB_VALUES(DB_TEXT(filter->executor), DB_TEXT(filter->label), DB_INT(filter->owner));
    int r = sql ? db_query_once(db, sql, values, visit_status, &visitor) : -ENOMEM;
    sqlite3_free(sql);
    return r;
}

int store_delete_part(Db *db, uint64_t id) {
    const DbValue *values = DB_VALUES(DB_INT(id));
    PartRow row = {};
    int r = store_read_part(db, id, &row);
    if (r >= 0)
        r = store_clear_part_dependencies(db, &row);
    if (r >= 0)
        r = store_erase_part(db, id);
    if (r >= 0)
        r = db_run(db, "DELETE FROM part_counts WHERE part = ?1", values);
    if (r >= 0)
        r = db_run(db, "REPLACE INTO deleted_parts VALUES (?1)", values);
    return r < 0 ? r : db_run(db, "DELETE FROM parts WHERE id = ?1", values);
}

static int find_deleted_part(Db *db, int64_t *ret_id) {
    return db_query_integer(db, "SELECT id FROM deleted_parts LIMIT 1", NULL, ret_id);
}

int store_has_deleted_parts(Db *db) {
    return find_deleted_part(db, &(int64_t){0});
}

/* Subtracts the rows that it deletes from both budgets. */
static int reclaim_part(Db *db, int64_t id, int *block_budget, int *outcome_budget) {
    const DbValue *values = DB_VALUES(DB_INT(id), DB_INT(*block_budget), DB_INT(*outcome_budget));
    int r = db_run(
        db, "DELETE FROM part_items WHERE rowid IN (SELECT rowid FROM part_items WHERE part = ?1 LIMIT ?2)",
        values);
    if (r < 0)
        return r;
    *block_budget -= r;
    r = db_run(db,
               "DELETE FROM part_outcomes WHERE part = ?1 AND first_item IN"
               " (SELECT first_item FROM part_outcomes WHERE part = ?1 LIMIT ?3)",
               values);
    if (r < 0)
        return r;
    *outcome_budget -= r;
    if (*block_budget == 0 || *outcome_budget == 0)
        return 0;
    r = db_run(db, "DELETE FROM part_definitions WHERE id = ?1", values);
    return r < 0 ? r : db_run(db, "DELETE FROM deleted_parts WHERE id = ?1", values);
}

int store_reclaim_deleted_parts(Db *db) {
    int block_budget = BLOCKS_PER_STEP, outcome_budget = OUTCOMES_PER_STEP, r = 1;
    for (int i = 0; r > 0 && i < PARTS_PER_STEP; i++) {
        int64_t id = 0;
        r = find_deleted_part(db, &id);
        if (r > 0)
            r = reclaim_part(db, id, &block_budget, &outcome_budget);
    }
    if (r >= 0)
        r = db_run_script(db, "PRAGMA incremental_vacuum");
    return r < 0 ? r : store_has_deleted_parts(db);
}
