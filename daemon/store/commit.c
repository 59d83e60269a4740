#include "commit.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

#include "schema.h"

int committer_open(Committer *committer, const char *path, const StoreFiles *files, StoreHealth *health,
                   Error *error) {
    *committer = (Committer){.path = path, .files = files, .health = health, .reserve.fd = -1};
    int r = disk_reserve_open(&committer->reserve, path);
    if (r < 0)
        return error_set(error, ERROR_STORAGE, "Cannot open %s-reserve: %s.", path, strerror(-r));
    r = schema_open(path, &committer->db, error);
    if (r >= 0)
        disk_reserve_allocate(&committer->reserve);
    return r;
}

void committer_close(Committer *committer) {
    committer->db = db_close(committer->db);
    closep(&committer->reserve.fd);
}

void committer_checkpoint(Committer *committer) {
    sqlite3_wal_checkpoint_v2(db_get_handle(committer->db), NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
}

static void report_write_failure(Committer *committer, const char *cause) {
    Error failure;
    error_format(&failure, ERROR_STORAGE,
                 "Cannot write the store %s: %s. Nothing acknowledged is lost; work resumes once there is "
                 "free space or the disk works again.",
                 committer->path, cause);
    store_health_update(committer->health, &failure);
}

/* Also removes failed transactions and erased secrets from the write-ahead log. Returns false if a reader
 * prevents it. */
static bool truncate_log(Committer *committer) {
    sqlite3 *handle = db_get_handle(committer->db);
    sqlite3_busy_timeout(handle, 0);
    int code = sqlite3_wal_checkpoint_v2(handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(handle, DB_BUSY_TIMEOUT_MSEC);
    return code != SQLITE_BUSY;
}

/* Skips rejected changes. With `must_write` it writes even if nothing changes. */
static int run_transaction(Committer *committer, LoopEventList *batch, bool must_write) {
    Db *db = committer->db;
    /* A reader can hold the write lock briefly, and SQLite waits for it only before the first read. */
    int r = db_run(db, "BEGIN IMMEDIATE", NULL);
    if (r >= 0 && must_write)
        r = schema_force_write(db);
    for (LoopEvent *event = STAILQ_FIRST(batch); event && r >= 0; event = STAILQ_NEXT(event, link)) {
        StoreChange *change = store_change_from_event(event);
        if (!change->adds_work || change->result >= 0)
            r = change->result = change->apply ? change->apply(change, db) : 0;
    }
    if (r >= 0)
        r = disk_reserve_grow_database(&committer->reserve, db);
    if (r >= 0)
        r = db_run(db, "COMMIT", NULL);

    if (r < 0) {
        report_write_failure(committer, db_get_error_message(db));
        db_roll_back(db);
        disk_reserve_reset_database_size(&committer->reserve);
    }
    return r;
}

/* Sets `result` in each change with `adds_work`. Returns whether there are other changes. */
static bool reject_new_work(LoopEventList *batch, int result) {
    bool has_remaining = false;
    LoopEvent *event;
    STAILQ_FOREACH(event, batch, link) {
        StoreChange *change = store_change_from_event(event);
        if (change->adds_work)
            change->result = result;
        else
            has_remaining = true;
    }
    return has_remaining;
}

int committer_commit_batch(Committer *committer, LoopEventList *batch) {
    Error failure;
    int r = store_files_check(committer->files, &failure);
    if (r < 0) {
        store_health_update(committer->health, &failure);
        return r;
    }

    bool has_reserve = disk_reserve_allocate(&committer->reserve);
    r = has_reserve ? run_transaction(committer, batch, store_health_is_failing(committer->health)) : -ENOSPC;
    if (r >= 0) {
        store_health_update(committer->health, NULL);
        return 0;
    }
    if (!has_reserve)
        report_write_failure(committer, "the disk is full");
    if (!reject_new_work(batch, r) && !has_reserve)
        return 0;

    /* A commit whose flush failed is complete in the write-ahead log, and would be recovered after a crash.
     * This transaction overwrites it. */
    truncate_log(committer);
    disk_reserve_release(&committer->reserve);
    r = run_transaction(committer, batch, true);
    truncate_log(committer);
    disk_reserve_allocate(&committer->reserve);
    return r;
}

bool committer_run_maintenance(Committer *committer) {
    if (store_health_is_failing(committer->health))
        committer_commit_batch(committer, &(LoopEventList){});
    bool is_truncated = truncate_log(committer);
    sqlite3_db_release_memory(db_get_handle(committer->db));
    malloc_trim(0);
    return is_truncated && !store_health_is_failing(committer->health);
}
