#include "dependencies.h"

#include "contract/task-state.h"

_Static_assert(REQUIRE_SUCCESS == 1 && REQUIRE_FAILURE == 2, "The SQL contains these numbers.");

unsigned dependency_get_required_outcome(uint64_t dependency) {
    DependencyKind kind = dependency_get_kind(dependency);
    return kind == DEPENDENCY_AFTER_ANY       ? 0
           : kind == DEPENDENCY_AFTER_FAILURE ? REQUIRE_FAILURE
                                              : REQUIRE_SUCCESS;
}

static int read_resolved_task(sqlite3_stmt *row, void *userdata) {
    StoredDependency *dependency = userdata;
    uint64_t latest_id = db_column_unsigned(row, 0);
    dependency->id = latest_id ?: dependency->id;
    dependency->has_succeeded = latest_id == 0 || sqlite3_column_int(row, 1) == TASK_SUCCEEDED;
    return 0;
}

int store_resolve_dependency(Db *db, StoredDependency *dependency) {
    return db_query(
        db,
        "SELECT coalesce(latest, id), coalesce((SELECT state FROM tasks WHERE id = latest), state)"
        " FROM tasks LEFT JOIN retries ON task = id WHERE id = ?1",
        DB_VALUES(DB_INT(dependency->id)), read_resolved_task, dependency);
}

static int append_dependency(sqlite3_stmt *row, void *dependencies) {
    StoredDependency dependency = {db_column_unsigned(row, 0), (unsigned)sqlite3_column_int(row, 1),
                                   sqlite3_column_int(row, 2)};
    return buffer_append(dependencies, &dependency, sizeof(dependency));
}

int store_load_dependencies(Db *db, uint64_t set_id, uint64_t only_id, Buffer *dependencies) {
    return db_query(db,
                    "SELECT task, required, succeeded OR (SELECT state FROM tasks WHERE id = task) IS 3"
                    " FROM dependencies WHERE dependency_set = ?1 AND task BETWEEN ?2 AND ?3",
                    DB_VALUES(DB_INT(set_id), DB_INT(only_id), DB_INT(only_id ?: INT64_MAX)),
                    append_dependency, dependencies);
}

/* `latest` is 0 if the latest retry succeeded and has been deleted. */
static int add_dependency(Db *db, uint64_t set_id, uint64_t dependency) {
    return db_run(db,
                  "INSERT INTO dependencies (dependency_set, task, required, succeeded)"
                  " SELECT ?1, iif(latest, latest, ?2), ?3, latest IS 0"
                  " FROM (SELECT (SELECT latest FROM retries WHERE task = ?2) AS latest)"
                  " WHERE latest IS NOT 0 OR ?3 & 2"
                  " ON CONFLICT (dependency_set, task) DO UPDATE SET required = required | excluded.required",
                  DB_VALUES(DB_INT(set_id), DB_INT(dependency_get_id(dependency)),
                            DB_INT(dependency_get_required_outcome(dependency))));
}

int store_add_dependencies(Db *db, uint64_t set_id, const uint64_t *after, size_t count,
                           uint64_t base_set_id) {
    int r = db_run(db,
                   "REPLACE INTO dependencies SELECT ?1, task, required, succeeded FROM dependencies"
                   " WHERE dependency_set = ?2",
                   DB_VALUES(DB_INT(set_id), DB_INT(base_set_id)));
    for (size_t i = 0; r >= 0 && i < count; i++)
        r = add_dependency(db, set_id, after[i]);
    return r;
}

int store_record_retry(Db *db, uint64_t old_id, uint64_t new_id) {
    const DbValue *values = DB_VALUES(DB_INT(old_id), DB_INT(new_id));
    int r = db_run(db, "UPDATE retries SET latest = ?2 WHERE latest = ?1", values);
    if (r >= 0)
        r = db_run(db, "REPLACE INTO retries (task, latest) VALUES (?1, ?2)", values);
    return r < 0 ? r : db_run(db, "UPDATE OR REPLACE dependencies SET task = ?2 WHERE task = ?1", values);
}

int store_unlink_dependency(Db *db, uint64_t id, bool has_succeeded, bool was_retried) {
    const DbValue *values = DB_VALUES(DB_INT(id));
    if (was_retried)
        return db_run(db, "DELETE FROM retries WHERE task = ?1", values);
    if (!has_succeeded)
        return 0;
    int r = db_run(db, "UPDATE retries SET latest = 0 WHERE latest = ?1", values);
    if (r >= 0)
        r = db_run(db, "DELETE FROM dependencies WHERE task = ?1 AND NOT required & 2", values);
    return r < 0 ? r : db_run(db, "UPDATE dependencies SET succeeded = 1 WHERE task = ?1", values);
}

int store_delete_dependency_set(Db *db, uint64_t set_id) {
    return db_run(db, "DELETE FROM dependencies WHERE dependency_set = ?1", DB_VALUES(DB_INT(set_id)));
}

int store_release_dependency_set(Db *db, uint64_t set_id) {
    if (set_id == 0)
        return 0;
    int r = db_query(db,
                     "SELECT 1 FROM tasks INDEXED BY by_dependency_set"
                     " WHERE dependency_set != 0 AND dependency_set = ?1 UNION ALL"
                     " SELECT 1 FROM parts WHERE dependency_set != 0 AND dependency_set = ?1 LIMIT 1",
                     DB_VALUES(DB_INT(set_id)), NULL, NULL);
    return r != 0 ? r : store_delete_dependency_set(db, set_id);
}
