#include "blobs.h"

#include <string.h>

#include "task-spec.h"

#define FREE_PAGES_MAX 1024

/* Stored, so it must never change. Blobs with equal hashes are compared by contents. */
static uint64_t hash_bytes(const char *data, size_t size) {
    uint64_t hash = size;
    for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, data + i, size - i < sizeof(word) ? size - i : sizeof(word));
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

int blob_retain(Db *db, const Buffer *data, uint64_t reference_count, int64_t *ret_id) {
    const DbValue *values = DB_VALUES(DB_INT(hash_bytes(data->data, data->size)),
                                      DB_BLOB(data->data, data->size), DB_INT(reference_count));

    int64_t id = 0;
    int r = db_query_integer(
        db, "SELECT id FROM blobs CROSS JOIN blob_data USING (id) WHERE hash = ?1 AND data = ?2", values,
        &id);
    if (r > 0) {
        r = db_run(db, "UPDATE blobs SET uses = uses + ?2 WHERE id = ?1",
                   DB_VALUES(DB_INT(id), DB_INT(reference_count)));
    } else if (r == 0) {
        r = db_run(db, "INSERT INTO blobs (hash, uses) VALUES (?1, ?3)", values);
        id = sqlite3_last_insert_rowid(db_get_handle(db));
        if (r >= 0)
            r = db_run(db, "REPLACE INTO blob_data (id, data) VALUES (last_insert_rowid(), ?2)", values);
    }
    if (r >= 0)
        *ret_id = id;
    return r;
}

static int read_data(sqlite3_stmt *row, void *data) {
    return db_column_buffer(row, 0, data);
}

int blob_read(Db *db, int64_t id, Buffer *data) {
    return db_query(db, "SELECT data FROM blob_data WHERE id = ?1", DB_VALUES(DB_INT(id)), read_data, data);
}

/* A vacuum takes time that grows as the square of the free pages, so their number is limited. */
static int limit_free_pages(Db *db) {
    int64_t page_count = 0;
    int r = db_query_integer(db, "PRAGMA freelist_count", NULL, &page_count);
    return r >= 0 && page_count > FREE_PAGES_MAX ? db_run_script(db, "PRAGMA incremental_vacuum") : r;
}

int blob_release(Db *db, int64_t id) {
    if (id == 0)
        return 0;
    int r = db_run(db, "UPDATE blobs SET uses = uses - 1 WHERE id = ?1 AND uses > 1", DB_VALUES(DB_INT(id)));
    if (r != 0)
        return r;
    r = db_run(db, "DELETE FROM blobs WHERE id = ?1", DB_VALUES(DB_INT(id)));
    if (r >= 0)
        r = db_run(db, "DELETE FROM blob_data WHERE id = ?1", DB_VALUES(DB_INT(id)));
    return r < 0 ? r : limit_free_pages(db);
}

int blob_extend_environment(Db *db, int64_t *blob_id, const Buffer *additions) {
    _cleanup_(buffer_clear) Buffer environment = {};
    int r = *blob_id ? blob_read(db, *blob_id, &environment) : 1;
    if (r <= 0 || !blob_is_string_list(&environment))
        return r;
    r = environment_overlay(&environment, additions);
    if (r >= 0)
        r = blob_release(db, *blob_id);
    return r < 0 ? r : blob_retain(db, &environment, 1, blob_id);
}
