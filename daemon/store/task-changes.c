#include "task-changes.h"

#include "blobs.h"

static int append_id(sqlite3_stmt *row, void *ids) {
    uint64_t id = db_column_unsigned(row, 0);
    return buffer_append(ids, &id, sizeof(id));
}

int store_find_tasks_to_hold(Db *db, const TaskFilter *filter, bool is_held, Buffer *ids) {
    TaskFilter unstarted = *filter;
    unstarted.states = (filter->states ?: STATES_ALL) & (1U << TASK_WAITING | 1U << TASK_QUEUED);
    if (!unstarted.states)
        return 0;
    return task_filter_select(db, "id", &unstarted,
                              is_held ? " AND NOT held AND attempt = 0 ORDER BY priority DESC, id"
                                      : " AND held ORDER BY priority DESC, id",
                              append_id, ids);
}

int store_set_held(Db *db, uint64_t id, bool is_held) {
    return db_run(db,
                  is_held ? "UPDATE tasks SET held = 1, state = 0, gate = iif(state, 0, gate)"
                            " WHERE id = ?1 AND state < 2"
                          : "UPDATE tasks SET held = 0, state = (gate = 0) WHERE id = ?1 AND state = 0",
                  DB_VALUES(DB_INT(id)));
}

int store_remove_after_label(Db *db, uint64_t wait_group_id, uint64_t last_id) {
    const DbValue *values = DB_VALUES(DB_INT(wait_group_id), DB_INT(last_id));
    int r =
        db_run(db, "UPDATE tasks SET after_label = NULL WHERE id BETWEEN ?1 AND ?2 AND gate = ?1", values);
    return r < 0 ? r
                 : db_run(db,
                          "UPDATE part_definitions SET after_label = NULL WHERE after_label IS NOT NULL"
                          " AND id = (SELECT part FROM tasks WHERE id = ?2)",
                          values);
}

int store_edit_task(Db *db, const TaskEdit *edit) {
    const TaskSpec *spec = &edit->spec;
    int64_t environment_id = 0;
    int r = db_query_integer(db, "SELECT environment FROM tasks WHERE id = ?1 AND state < 2 AND attempt = 0",
                             DB_VALUES(DB_INT(edit->id)), &environment_id);
    if (r <= 0)
        return r;
    if (spec->environment.size > 0)
        r = blob_extend_environment(db, &environment_id, &spec->environment);
    if (r < 0)
        return r;

    return db_run(db,
                  "UPDATE tasks SET environment = ?2, stored_bytes = stored_bytes + ?3,"
                  " argv = coalesce(?4, argv), directory = coalesce(?5, directory),"
                  " priority = coalesce(?6, priority), retries = coalesce(?7, retries),"
                  " timeout_usec = coalesce(?8, timeout_usec), exit_type = coalesce(?9, exit_type)"
                  " WHERE id = ?1",
                  DB_VALUES(DB_INT(edit->id), DB_INT(environment_id), DB_INT(edit->added_bytes),
                            edit->argv.size > 0 ? DB_BLOB(edit->argv.data, edit->argv.size) : DB_NULL,
                            DB_TEXT(spec->directory),
                            DB_INT_OR_NULL(edit->given_options & OPTION_PRIORITY, spec->priority),
                            DB_INT_OR_NULL(edit->given_options & OPTION_RETRIES, spec->retries),
                            DB_INT_OR_NULL(spec->timeout_usec != 0, spec->timeout_usec),
                            DB_INT_OR_NULL(spec->has_exit_type, spec->exit_type)));
}
