#include "readers.h"

#include <errno.h>
#include <string.h>

#include "basic/clock.h"

#define READERS_MAX 4
#define READER_KEEP_ALIVE_USEC USEC_PER_SEC

static __thread Db *reader_db;

int store_set_read_error(Db *db, int r, Error *error) {
    if (r == -ENOMEM)
        return error_no_memory(error);
    return error_set(error, ERROR_STORAGE, "Cannot read the store: %s.", db_get_error_message(db));
}

static void run_query(void *userdata) {
    StoreQuery *query = userdata;

    /* A new connection would open whichever file is at `path` now. */
    int r = reader_db ? 0 : store_files_check(query->readers->files, &query->error);
    if (r >= 0 && !reader_db)
        r = db_open(query->readers->path, false, &reader_db);
    if (r >= 0)
        r = query->run(query, reader_db);
    if (r < 0) {
        if (query->error.kind == ERROR_NONE)
            store_set_read_error(reader_db, r, &query->error);
        reader_db = db_close(reader_db);
    }
    loop_queue_post(query->readers->loop_queue, &query->event);
}

static void on_thread_exit(void *worker_data, void *userdata) {
    reader_db = db_close(reader_db);
}

int store_readers_init(StoreReaders *readers, const char *path, const StoreFiles *files,
                       LoopQueue *loop_queue) {
    *readers = (StoreReaders){.path = path, .files = files, .loop_queue = loop_queue};

    ExecutorConfig config;
    executor_config_init(&config);
    config.core_pool_size = 0;
    config.maximum_pool_size = READERS_MAX;
    config.growth = EXECUTOR_GROWTH_THREADS_FIRST;
    config.keep_alive_usec = READER_KEEP_ALIVE_USEC;
    config.thread_name = "store-reader";
    config.on_worker_exit = on_thread_exit;
    return executor_new(&config, &readers->executor);
}

void store_readers_clear(StoreReaders *readers) {
    executor_free(TAKE_PTR(readers->executor));
}

int store_readers_submit(const StoreReaders *readers, StoreQuery *query, Error *error) {
    query->readers = readers;
    int r = executor_execute(readers->executor, run_query, query);
    if (r < 0)
        return error_set(error, ERROR_LIMITS_EXCEEDED, "Cannot start a thread to read the store: %s.",
                         strerror(-r));
    return 0;
}
