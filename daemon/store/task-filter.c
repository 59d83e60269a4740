#include "task-filter.h"

#include <errno.h>

/* Seeks in the index from each name to the next, where DISTINCT would scan all of it. */
#define EXECUTORS_WITH_TASKS                                                                                 \
    "WITH RECURSIVE names (name) AS (SELECT min(executor) FROM tasks UNION ALL"                              \
    " SELECT (SELECT min(executor) FROM tasks WHERE executor > name) FROM names WHERE name IS NOT NULL)"     \
    " SELECT name FROM names"

#define IS_AWAITED_BY_TASK                                                                                   \
    "EXISTS (SELECT 1 FROM dependencies CROSS JOIN tasks AS other INDEXED BY by_dependency_set"              \
    " USING (dependency_set) WHERE task = tasks.id AND other.dependency_set != 0 AND other.state = 0)"
#define HALTS_UNFINISHED_TASK                                                                                \
    "(state != 3 AND halt_group != 0 AND EXISTS (SELECT 1 FROM tasks AS other INDEXED BY by_halt_group"      \
    " WHERE halt_group != 0 AND halt_group = tasks.halt_group AND owner = tasks.owner AND state < 3))"

void task_filter_clear(TaskFilter *filter) {
    free(filter->executor);
    free(filter->label);
    buffer_clear(&filter->ids);
    *filter = (TaskFilter){};
}

static int64_t clamp_to_int64(uint64_t number) {
    return number > INT64_MAX ? INT64_MAX : (int64_t)number;
}

static bool has_label(const TaskFilter *filter) {
    return filter->label && filter->label[0];
}

/* NULL if a scan in id order is best. The query planner has no statistics to choose by. */
static const char *choose_index(const TaskFilter *filter) {
    if (filter->by_ids)
        return NULL;
    if (filter->by_sequence)
        return has_label(filter) ? "by_label_finish" : "by_state_finish";
    if (has_label(filter))
        return "by_label";
    bool matches_all =
        !filter->executor && !filter->orphans && !filter->label && !filter->states && !filter->by_retried;
    return matches_all && filter->limit > 0 ? NULL : "by_state";
}

/* Lists the values of each leading column of the index. SQLite then reads one range for each combination, and
 * leaves a range as soon as it has nothing more for the page. */
static void append_source(sqlite3_str *sql, const TaskFilter *filter) {
    const char *index = choose_index(filter);
    sqlite3_str_appendf(sql, "%s%s WHERE 1", index ? "INDEXED BY " : "NOT INDEXED", index ?: "");

    if (filter->executor)
        sqlite3_str_appendall(sql, " AND executor = ?1");
    else if (filter->orphans)
        sqlite3_str_appendall(sql, " AND executor IN (" EXECUTORS_WITH_TASKS
                                   " EXCEPT SELECT name FROM executors)");
    else if (index)
        sqlite3_str_appendall(sql, " AND executor IN (" EXECUTORS_WITH_TASKS ")");

    sqlite3_str_appendall(sql, " AND state IN (-1");
    for (TaskState state = 0; state < TASK_STATE_COUNT; state++)
        if ((filter->states ?: STATES_ALL) & (1U << state))
            sqlite3_str_appendf(sql, ",%d", state);
    sqlite3_str_appendall(sql, ")");

    sqlite3_str_appendf(sql, " AND (retried_as != 0) IN (%s)",
                        !filter->by_retried ? "0,1"
                        : filter->retried   ? "1"
                                            : "0");
    if (has_label(filter))
        sqlite3_str_appendall(sql, " AND label = ?2");
    else
        sqlite3_str_appendf(sql, " AND (label IS NULL) IN (%s)", filter->label ? "1" : "0,1");
}

/* Texts are bound; only numbers go into the SQL. */
static void append_selection(sqlite3_str *sql, const TaskFilter *filter) {
    sqlite3_str_appendall(sql, " FROM tasks ");
    append_source(sql, filter);

    if (filter->by_ids) {
        sqlite3_str_appendall(sql, " AND id IN (0");
        for (size_t i = 0; i < filter->ids.size / sizeof(uint64_t); i++)
            sqlite3_str_appendf(sql, ",%lld",
                                (long long)clamp_to_int64(((const uint64_t *)filter->ids.data)[i]));
        sqlite3_str_appendall(sql, ")");
    }
    if (filter->by_owner)
        sqlite3_str_appendf(sql, " AND owner = %u", filter->owner);
    if (filter->by_part)
        sqlite3_str_appendf(sql, " AND part = %lld", (long long)clamp_to_int64(filter->part_id));
    if (filter->after_id)
        sqlite3_str_appendf(sql, " AND id > %lld", (long long)clamp_to_int64(filter->after_id));
    if (filter->by_before_id)
        sqlite3_str_appendf(sql, " AND id < %lld", (long long)clamp_to_int64(filter->before_id));
    if (filter->by_sequence)
        sqlite3_str_appendf(sql, " AND finish_sequence > %lld",
                            (long long)clamp_to_int64(filter->finished_after));
    if (filter->unreferenced)
        sqlite3_str_appendall(sql, " AND NOT " IS_AWAITED_BY_TASK " AND NOT " HALTS_UNFINISHED_TASK);
}

static void append_order(sqlite3_str *sql, const TaskFilter *filter) {
    sqlite3_str_appendf(sql, " ORDER BY %s %s", filter->by_sequence ? "finish_sequence" : "id",
                        filter->reverse ? "DESC" : "ASC");
}

/* With a limit, a subquery sorts only the ids. */
int task_filter_select(Db *db, const char *columns, const TaskFilter *filter, const char *suffix,
                       DbRowHandler *handler, void *userdata) {
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql, "SELECT %s%s", columns,
                        filter->limit ? " FROM tasks WHERE id IN (SELECT id" : "");
    append_selection(sql, filter);
    if (filter->limit) {
        append_order(sql, filter);
        sqlite3_str_appendf(sql, " LIMIT %u)", filter->limit);
        append_order(sql, filter);
    }
    sqlite3_str_appendall(sql, suffix);

    char *text = sqlite3_str_finish(sql);
    const DbValue *values = DB_VALUES(DB_TEXT(filter->executor), DB_TEXT(filter->label));
    int r = text ? db_query_once(db, text, values, handler, userdata) : -ENOMEM;
    sqlite3_free(text);
    return r;
}
