#include "task-delete.h"

#include "deleted-counts.h"
#include "dependencies.h"
#include "part-outcomes.h"
#include "task-references.h"

/* Returns 1, or 0 if there is no such task. */
static int delete_task(Db *db, uint64_t id, bool has_expired) {
    TaskReferences references = {};
    int r = task_references_load(db, id, &references);
    if (r <= 0)
        return r;

    r = task_references_release_blobs(db, &references);
    if (r >= 0)
        r = store_unlink_dependency(db, id, references.has_succeeded, references.was_retried);
    if (r >= 0 && references.has_items)
        r = store_save_outcome(db, id);
    else if (r >= 0 && (references.has_label || !has_expired))
        r = store_count_deletion(db, id);
    if (r >= 0)
        r = db_run(db, "DELETE FROM tasks WHERE id = ?1", DB_VALUES(DB_INT(id)));
    if (r >= 0)
        r = store_release_dependency_set(db, references.dependency_set_id);
    return r < 0 ? r : 1;
}

int store_delete_tasks(Db *db, const uint64_t *ids, size_t count, bool have_expired) {
    int deleted_count = 0, r = 0;
    for (size_t i = 0; r >= 0 && i < count; i++) {
        r = delete_task(db, ids[i], have_expired);
        deleted_count += r;
    }
    if (r >= 0)
        r = store_limit_deleted_counts(db);
    if (r >= 0)
        r = db_run_script(db, "PRAGMA incremental_vacuum");
    return r < 0 ? r : deleted_count;
}
