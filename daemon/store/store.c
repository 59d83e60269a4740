#include "store.h"

#include <string.h>

#include "history-clock.h"
#include "writer.h"

struct Store {
    char *path;
    StoreFiles files;
    StoreHealth health;
    Committer committer;
    StoreWriter *writer;
    StoreReaders readers;
    Db *loop_db;
};

static int open_components(Store *store, const char *output_path, LoopQueue *loop_queue, Error *error) {
    store_health_init(&store->health, loop_queue);
    int r = committer_open(&store->committer, store->path, &store->files, &store->health, error);
    if (r < 0)
        return r;

    r = db_open(store->path, false, &store->loop_db);
    if (r >= 0)
        r = db_run_script(store->loop_db, "PRAGMA cache_size = 32");
    if (r >= 0)
        r = history_clock_restore(store->loop_db);
    if (r < 0)
        return store_set_read_error(store->loop_db, r, error);

    r = store_files_init(&store->files, store->path, output_path);
    if (r < 0)
        return error_set(error, ERROR_STORAGE, "Cannot find the files of %s: %s.", store->path, strerror(-r));

    r = store_readers_init(&store->readers, store->path, &store->files, loop_queue);
    if (r >= 0)
        r = store_writer_start(&store->committer, loop_queue, &store->writer);
    if (r < 0)
        return error_set(error, ERROR_FAILED, "Cannot start the store's threads: %s.", strerror(-r));
    return 0;
}

int store_open(const char *path, const char *output_path, LoopQueue *loop_queue, Store **ret, Error *error) {
    /* Memory statistics would take a global lock for each allocation. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);

    /* Otherwise each temporary table allocates 20 pages at once, and the heap grows and shrinks for it. */
    sqlite3_config(SQLITE_CONFIG_PAGECACHE, NULL, 0, 0);

    _cleanup_free_ Store *store = calloc(1, sizeof(Store));
    if (!store || !(store->path = strdup(path)))
        return error_no_memory(error);

    int r = open_components(store, output_path, loop_queue, error);
    if (r < 0) {
        store_readers_clear(&store->readers);
        db_close(store->loop_db);
        committer_close(&store->committer);
        store_files_clear(&store->files);
        free(store->path);
        return r;
    }
    *ret = TAKE_PTR(store);
    return 0;
}

void store_close(Store *store) {
    store->loop_db = db_close(store->loop_db);
    store_writer_stop(store->writer);
    committer_close(&store->committer);
}

void store_commit(Store *store, StoreChange *change) {
    store_writer_submit(store->writer, change);
}

void store_commit_deferred(Store *store, StoreChange *change) {
    store_writer_submit_deferred(store->writer, change);
}

void store_flush(Store *store) {
    store_writer_flush(store->writer);
}

int store_commit_and_wait(Store *store, StoreChange *change) {
    return store_writer_submit_and_wait(store->writer, change);
}

void store_reserve_position(Store *store) {
    store_writer_reserve_position(store->writer);
}

void store_commit_reserved(Store *store, StoreChange *change) {
    store_writer_submit_reserved(store->writer, change);
}

int store_get_write_error(Store *store, Error *error) {
    store_health_get_last_error(&store->health, error);
    return error_get_result(ERROR_STORAGE);
}

void store_get_deferred_write_error(Store *store, Error *error) {
    store_health_get_last_error(&store->health, error);
    error_format(error, ERROR_STORAGE, "Done, but not stored yet. %s", error->message);
}

void store_set_health_event(Store *store, LoopEvent *event) {
    store_health_set_event(&store->health, event);
}

void store_get_failure(Store *store, char out[static ERROR_MESSAGE_MAX]) {
    store_health_acknowledge(&store->health, out);
}

Db *store_get_loop_db(Store *store) {
    return store->loop_db;
}

int store_submit_query(Store *store, StoreQuery *query, Error *error) {
    return store_readers_submit(&store->readers, query, error);
}
