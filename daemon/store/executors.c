#include "executors.h"

typedef struct Loader {
    int (*handler)(const ExecutorRow *row, void *userdata);
    void *userdata;
} Loader;

static int load_row(sqlite3_stmt *row, void *userdata) {
    const Loader *loader = userdata;
    _cleanup_(buffer_clear) Buffer settings = {}, file_settings = {};
    int r = db_column_buffer(row, 2, &settings);
    if (r >= 0)
        r = db_column_buffer(row, 6, &file_settings);
    if (r < 0)
        return r;

    ExecutorRow executor = {
        .name = db_column_text(row, 0) ?: "",
        .created = sqlite3_column_int(row, 1),
        .settings = settings,
        .run_state = sqlite3_column_int(row, 3),
        .paused = sqlite3_column_int(row, 4),
        .file_path = db_column_text(row, 5),
        .file_settings = file_settings,
    };
    return loader->handler(&executor, loader->userdata);
}

int store_load_executors(Db *db, int (*handler)(const ExecutorRow *row, void *userdata), void *userdata) {
    return db_query_once(
        db, "SELECT name, created, settings, run_state, paused, file_path, file_settings FROM executors",
        NULL, load_row, &(Loader){handler, userdata});
}

int store_save_settings(Db *db, const ExecutorRow *row) {
    return db_run(
        db,
        "INSERT INTO executors (name, created, settings) VALUES (?1, ?2, ?3)"
        " ON CONFLICT (name) DO UPDATE SET created = ?2, settings = ?3",
        DB_VALUES(DB_TEXT(row->name), DB_INT(row->created), DB_BLOB(row->settings.data, row->settings.size)));
}

int store_save_file(Db *db, const ExecutorRow *row) {
    return db_run(db,
                  "INSERT INTO executors (name, file_path, file_settings) VALUES (?1, ?2, ?3)"
                  " ON CONFLICT (name) DO UPDATE SET file_path = ?2, file_settings = ?3",
                  DB_VALUES(DB_TEXT(row->name), DB_TEXT(row->file_path),
                            DB_BLOB(row->file_settings.data, row->file_settings.size)));
}

int store_save_run_state(Db *db, const ExecutorRow *row) {
    return db_run(db,
                  "INSERT INTO executors (name, run_state, paused) VALUES (?1, ?2, ?3)"
                  " ON CONFLICT (name) DO UPDATE SET run_state = ?2, paused = ?3",
                  DB_VALUES(DB_TEXT(row->name), DB_INT(row->run_state), DB_INT(row->paused)));
}

int store_delete_executor(Db *db, const char *name) {
    const DbValue *values = DB_VALUES(DB_TEXT(name));
    int r = db_run(db, "DELETE FROM deleted_counts WHERE executor = ?1 AND label = ''", values);
    return r < 0 ? r : db_run(db, "DELETE FROM executors WHERE name = ?1", values);
}
