#include "part-tasks.h"

#include "dependencies.h"
#include "part-outcomes.h"
#include "task-references.h"

#define SELECT_IF_AWAITING(id, table)                                                                        \
    "SELECT " id " FROM parts CROSS JOIN " table                                                             \
    " WHERE parts.id = ?1 AND part = ?1 AND first_item = ?2 AND " SQL_AWAITS_RETRY

/* Returns 1 if the item awaits the retry. *ret_id is then its task, or 0 if that has been deleted. */
static int find_retried_task(Db *db, uint64_t part_id, uint64_t first_item, int64_t *ret_id) {
    /* clang-format off */
    static const char sql[] =
        SELECT_IF_AWAITING("tasks.id", "tasks INDEXED BY by_item") " AND " SQL_IS_ITEM_TASK " UNION ALL "
        SELECT_IF_AWAITING("0", "part_outcomes");
    /* clang-format on */
    return db_query_integer(db, sql, DB_VALUES(DB_INT(part_id), DB_INT(first_item)), ret_id);
}

static int replace_result(Db *db, uint64_t part_id, uint64_t first_item, uint64_t new_id) {
    TaskReferences old = {};
    int64_t old_id = 0;
    int r = find_retried_task(db, part_id, first_item, &old_id);
    if (r >= 0 && old_id == 0)
        return store_delete_outcome(db, part_id, first_item);
    if (r >= 0)
        r = task_references_load(db, (uint64_t)old_id, &old);
    if (r >= 0)
        r = task_references_release_blobs(db, &old);
    return r < 0 ? r : store_mark_task_retried(db, (uint64_t)old_id, new_id, old.dependency_set_id);
}

static int replace_results(Db *db, const NewTasks *tasks) {
    int r = 1;
    for (size_t i = 0; r > 0 && i < tasks->count; i++)
        r = find_retried_task(db, tasks->part_id, tasks->ranges[i].first, &(int64_t){0});
    if (r <= 0)
        return r;

    for (size_t i = 0; r >= 0 && i < tasks->count; i++)
        r = replace_result(db, tasks->part_id, tasks->ranges[i].first, tasks->first_id + i);
    const ItemRange *last = &tasks->ranges[tasks->count - 1];
    return r < 0 ? r
                 : db_run(db, "UPDATE parts SET retry_item = ?2 WHERE id = ?1",
                          DB_VALUES(DB_INT(tasks->part_id), DB_INT(last->first + last->count)));
}

static int advance_cursor(Db *db, const NewTasks *tasks) {
    const ItemRange *last = &tasks->ranges[tasks->count - 1];
    return db_run(
        db, "UPDATE parts SET next_item = ?3, next_sequence_number = ?4 WHERE id = ?1 AND next_item = ?2",
        DB_VALUES(DB_INT(tasks->part_id), DB_INT(tasks->ranges[0].first), DB_INT(last->first + last->count),
                  DB_INT(last->sequence_number + 1)));
}

int store_insert_part_tasks(Db *db, const NewTasks *tasks, bool is_retry) {
    int r = is_retry ? replace_results(db, tasks) : advance_cursor(db, tasks);
    return r <= 0 ? r : store_insert_tasks(db, tasks);
}
