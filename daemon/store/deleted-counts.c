#include "deleted-counts.h"

#include <errno.h>

#define COUNTS_PER_OWNER_MAX 10000
#define COUNTS_PER_OWNER_AFTER_EVICTION 7500

#define KEY_COLUMNS "executor, label, owner, state"

#define LABEL_HAS_TASKS(condition)                                                                           \
    "EXISTS (SELECT 1 FROM tasks INDEXED BY by_label"                                                        \
    " WHERE label = counts.label AND owner = counts.owner" condition ")"
#define LABEL_HAS_TASKS_ANYWHERE LABEL_HAS_TASKS("")
#define LABEL_HAS_TASKS_IN_EXECUTOR LABEL_HAS_TASKS(" AND executor = counts.executor")

int store_count_deletion(Db *db, uint64_t id) {
    return db_run(db,
                  "INSERT INTO deleted_counts SELECT executor, coalesce(label, ''), owner, state, 1,"
                  " coalesce(finish_time + finish_time_offset, 0) FROM tasks WHERE id = ?1 AND retried_as = 0"
                  " ON CONFLICT DO UPDATE SET count = count + 1,"
                  " finish_time = max(finish_time, excluded.finish_time)",
                  DB_VALUES(DB_INT(id)));
}

int store_limit_deleted_counts(Db *db) {
    const DbValue *values = DB_VALUES(DB_INT(COUNTS_PER_OWNER_MAX), DB_INT(COUNTS_PER_OWNER_AFTER_EVICTION),
                                      DB_INT(TASK_SUCCEEDED));
    int r =
        db_query(db, "SELECT 1 FROM deleted_counts GROUP BY owner HAVING count(*) > ?1", values, NULL, NULL);
    if (r <= 0)
        return r;

    /* Keeps first the counts of failures, and then those whose label still has tasks, since these would look
     * complete without the count. */
    return db_run(
        db,
        "DELETE FROM deleted_counts WHERE (" KEY_COLUMNS ") IN (SELECT " KEY_COLUMNS " FROM ("
        " SELECT *, count(*) OVER (PARTITION BY owner) AS total, row_number() OVER (PARTITION BY owner"
        " ORDER BY state != ?3 DESC, label = '' OR " LABEL_HAS_TASKS_ANYWHERE " DESC, finish_time DESC)"
        " AS rank FROM deleted_counts AS counts) WHERE total > ?1 AND rank > ?2)",
        values);
}

/* In `condition`, ?4 is `cutoff`. */
static int select_counts(Db *db, const char *columns, const TaskFilter *filter, const char *condition,
                         uint64_t cutoff, DbRowHandler *handler, void *userdata) {
    const char *executors = filter->executor  ? " AND executor = ?1"
                            : filter->orphans ? " AND executor NOT IN (SELECT name FROM executors)"
                                              : "";
    char *sql = sqlite3_mprintf(
        "SELECT %s FROM deleted_counts AS counts WHERE (1 << state) & %u%s%s%s AND %s", columns,
        filter->states ?: STATES_ALL, executors, filter->label ? " AND label = ?2" : "",
        filter->by_owner ? " AND owner = ?3" : "", condition);
    const DbValue *values =
        DB_VALUES(DB_TEXT(filter->executor), DB_TEXT(filter->label), DB_INT(filter->owner), DB_INT(cutoff));
    int r = sql ? db_query_once(db, sql, values, handler, userdata) : -ENOMEM;
    sqlite3_free(sql);
    return r;
}

static int add_count(sqlite3_stmt *row, void *counts) {
    uint64_t state = db_column_unsigned(row, 0);
    if (state < TASK_STATE_COUNT)
        ((uint64_t *)counts)[state] += db_column_unsigned(row, 1);
    return 0;
}

int store_count_deleted_tasks(Db *db, const TaskFilter *filter, uint64_t counts[static TASK_STATE_COUNT]) {
    int r = db_query(
        db,
        "SELECT state, count FROM (SELECT part, state, count - retry_count AS count FROM part_counts UNION "
        "ALL"
        " SELECT id, 6, total_items - next_item FROM parts WHERE stop_cause) JOIN parts ON id = part"
        " WHERE (?4 >> state) & 1 AND coalesce(executor = ?1, 1) AND coalesce(label = ?2, 1)"
        " AND coalesce(owner = ?3, 1)",
        DB_VALUES(DB_TEXT(filter->executor), DB_TEXT(filter->label),
                  DB_INT_OR_NULL(filter->by_owner, filter->owner), DB_INT(filter->states ?: STATES_ALL)),
        add_count, counts);
    return r < 0 ? r : select_counts(db, "state, count", filter, "1", 0, add_count, counts);
}

static int read_time(sqlite3_stmt *row, void *time) {
    *(uint64_t *)time = db_column_unsigned(row, 0);
    return 0;
}

int store_find_oldest_count(Db *db, const TaskFilter *filter, uint64_t cutoff, uint64_t *ret) {
    return select_counts(db, "coalesce(min(finish_time), -1)", filter, "finish_time >= ?4", cutoff, read_time,
                         ret);
}

typedef struct CountVisitor {
    CountHandler *handler;
    void *userdata;
} CountVisitor;

static int visit_count(sqlite3_stmt *row, void *userdata) {
    const CountVisitor *visitor = userdata;
    CountKey key = {db_column_text(row, 0), db_column_text(row, 1), (uid_t)db_column_unsigned(row, 2),
                    (TaskState)sqlite3_column_int(row, 3)};
    return key.executor && key.label ? visitor->handler(&key, visitor->userdata) : -ENOMEM;
}

int store_visit_counts_without_tasks(Db *db, const TaskFilter *filter, CountHandler *handler,
                                     void *userdata) {
    return select_counts(db, KEY_COLUMNS, filter,
                         "CASE WHEN label != '' THEN NOT " LABEL_HAS_TASKS_IN_EXECUTOR
                         " ELSE NOT EXISTS (SELECT 1 FROM tasks INDEXED BY by_state"
                         " WHERE executor = counts.executor AND label IS NULL AND owner = counts.owner) END",
                         0, visit_count, &(CountVisitor){handler, userdata});
}

int store_visit_expired_counts(Db *db, const TaskFilter *filter, uint64_t cutoff, CountHandler *handler,
                               void *userdata) {
    return select_counts(db, KEY_COLUMNS, filter, "finish_time < ?4 AND NOT " LABEL_HAS_TASKS_ANYWHERE,
                         cutoff, visit_count, &(CountVisitor){handler, userdata});
}

int store_delete_count(Db *db, const CountKey *key) {
    return db_run(
        db, "DELETE FROM deleted_counts WHERE (" KEY_COLUMNS ") = (?1, ?2, ?3, ?4)",
        DB_VALUES(DB_TEXT(key->executor), DB_TEXT(key->label), DB_INT(key->owner), DB_INT(key->state)));
}

int store_delete_label_counts(Db *db, uid_t owner, const char *label) {
    return db_run(db, "DELETE FROM deleted_counts WHERE label = ?1 AND owner = ?2",
                  DB_VALUES(DB_TEXT(label), DB_INT(owner)));
}
