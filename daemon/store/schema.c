#include "schema.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "formats.h"
#include "migration.h"

#define APPLICATION_ID 0x45584543 /* "EXEC" */

#define STRINGIFY_(x) #x
#define STRINGIFY(x) STRINGIFY_(x)

#define SET(pragma, value) "PRAGMA " #pragma " = " STRINGIFY(value) ";"

static int set_open_error(const char *path, int r, const char *cause, Error *error) {
    if (r != -EUCLEAN)
        return error_set(error, ERROR_STORAGE, "Cannot open the store %s: %s.", path, cause);
    return error_set(
        error, ERROR_STORAGE,
        "The store %s is damaged (%s), and was left as it is. Restore its directory from a backup, "
        "repair it as executord(8) describes, or move the directory away to start with no tasks.",
        path, cause);
}

/* The store's directory and its ancestors may have just been created. An unreadable one was not. */
static void sync_directories_above(char *path) {
    while (strlen(path = dirname(path)) > 1) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0)
            fsync(fd);
    }
}

/* The store is created atomically, so an empty file at `path` is corruption. */
static int create_store(const char *path, Error *error) {
    _cleanup_(buffer_clear) Buffer log_path = {}, temporary_path = {};
    if (buffer_printf(&log_path, "%s-wal", path) < 0 || buffer_printf(&temporary_path, "%s.new", path) < 0)
        return error_no_memory(error);
    if (access(log_path.data, F_OK) == 0)
        return set_open_error(path, -EUCLEAN, "it is missing, but its write-ahead log is there", error);

    _cleanup_close_ int fd = open(temporary_path.data, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return set_open_error(path, -errno, strerror(errno), error);

    _cleanup_(db_closep) Db *db = NULL;
    int r = db_open(temporary_path.data, true, &db);
    if (r >= 0)
        r = db_run_script(db, SET(page_size, STORE_PAGE_BYTES) SET(auto_vacuum, INCREMENTAL)
                                  SET(journal_mode, OFF) SET(synchronous, OFF)
                                      SET(application_id, APPLICATION_ID));
    if (r >= 0)
        r = migration_run(db, 0);
    if (r >= 0)
        r = db_run_script(db, SET(journal_mode, WAL));
    if (r < 0)
        return set_open_error(path, r, db_get_error_message(db), error);
    db = db_close(db);

    if (fsync(fd) < 0 || rename(temporary_path.data, path) < 0)
        return set_open_error(path, -errno, strerror(errno), error);
    sync_directories_above(temporary_path.data);
    return 0;
}

static int read_check_result(sqlite3_stmt *row, void *check_result) {
    return db_column_string(row, 0, check_result) < 0 ? -ENOMEM : 1;
}

/* A repair leaves a store without a write-ahead log. Returns 1 or 0. */
static int is_repaired(Db *db) {
    return db_query_once(db, "SELECT 1 FROM pragma_journal_mode WHERE journal_mode != 'wal'", NULL, NULL,
                         NULL);
}

/* Returns the format that the tables have, or 0 if they are corrupt. A repair copies the tables and not the
 * header, so `header_format` then says nothing about them. */
static int find_format(Db *db, int header_format) {
    int r = is_repaired(db);
    int oldest_format = r > 0 ? 1 : header_format;
    for (int format = r > 0 ? STORE_FORMAT : header_format; r >= 0 && format >= oldest_format; format--) {
        r = migration_check_schema(db, format);
        if (r > 0)
            return format;
    }
    return r;
}

/* Returns the store's format. */
static int verify_store(Db *db, const char *path, Error *error) {
    int64_t application = 0, version = 0;
    int r = db_query_integer(db, "PRAGMA application_id", NULL, &application);
    if (r >= 0)
        r = db_query_integer(db, "PRAGMA user_version", NULL, &version);
    if (r < 0)
        return set_open_error(path, r, db_get_error_message(db), error);
    if (application != APPLICATION_ID || version < 1)
        return set_open_error(path, -EUCLEAN, "it is empty, or not one of executord's", error);
    if (version > STORE_FORMAT)
        return error_set(
            error, ERROR_STORAGE,
            "The store %s has format %" PRId64 ", newer than the format %d of this executord, and "
            "was left as it is. Install the newer executord again, or move the directory away to "
            "start with no tasks.",
            path, version, STORE_FORMAT);

    int format = find_format(db, (int)version);
    if (format < 0)
        return set_open_error(path, format, db_get_error_message(db), error);
    if (format == 0)
        return set_open_error(path, -EUCLEAN, "a table or index is missing or altered", error);

    _cleanup_free_ char *check_result = NULL;
    r = db_query_once(db, "PRAGMA quick_check(1)", NULL, read_check_result, &check_result);
    if (r < 0)
        return set_open_error(path, r, db_get_error_message(db), error);
    return check_result && strcmp(check_result, "ok") != 0
               ? set_open_error(path, -EUCLEAN, check_result, error)
               : format;
}

/* Adds a row to `blobs` for each missing blob that a task refers to, in the blob columns of `format`. */
static int reserve_blob_ids(Db *db, int format) {
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendall(sql, "INSERT OR IGNORE INTO blobs SELECT id, 0, count(*) FROM (SELECT 0 AS id");
    for (int i = 0; i < format; i++)
        for (const char *const *column = format_steps[i].blob_columns; column && *column; column++)
            sqlite3_str_appendf(sql, " UNION ALL SELECT %s FROM tasks", *column);
    sqlite3_str_appendall(sql, ") WHERE id != 0 GROUP BY id");

    char *text = sqlite3_str_finish(sql);
    int r = text ? db_run_script(db, text) : -ENOMEM;
    sqlite3_free(text);
    return r;
}

/* A repair may lose rows. Their ids must not be reused, or a task would get another task's environment. */
static int restore_ids_if_repaired(Db *db, int format) {
    int r = is_repaired(db);
    if (r <= 0)
        return r;
    r = db_run_script(db, "INSERT INTO high_water (id, finish_sequence) SELECT * FROM"
                          " (SELECT coalesce(max(id), 0), coalesce(max(finish_sequence), 0) FROM tasks)"
                          " WHERE NOT EXISTS (SELECT 1 FROM high_water)");
    if (r >= 0)
        r = reserve_blob_ids(db, format);
    return r < 0 ? r : migration_write_format(db, format);
}

static int migrate_store(Db *db, const char *path, int format, Error *error) {
    if (format == STORE_FORMAT)
        return 0;
    log_info("Migrating the store from format %d to format %d.", format, STORE_FORMAT);
    if (migration_run(db, format) >= 0)
        return 0;
    return error_set(
        error, ERROR_STORAGE,
        "Cannot migrate the store %s to format %d: %s. It is intact, in format %d. Free some disk "
        "space or repair the disk, and start the service again.",
        path, STORE_FORMAT, db_get_error_message(db), format);
}

int schema_open(const char *path, Db **ret, Error *error) {
    int r = access(path, F_OK) < 0 && errno == ENOENT ? create_store(path, error) : 0;
    if (r < 0)
        return r;

    /* SQLite would delete the log of an empty file, and that log may be all that is left. */
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size == 0)
        return set_open_error(path, -EUCLEAN, "it is empty", error);

    _cleanup_(db_closep) Db *db = NULL;
    r = db_open(path, true, &db);
    if (r < 0)
        return set_open_error(path, r, db_get_error_message(db), error);

    sqlite3_db_config(db_get_handle(db), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    int format = verify_store(db, path, error);
    if (format < 0)
        return format;
    sqlite3_db_config(db_get_handle(db), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);

    r = db_run_script(db, "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY");
    if (r >= 0)
        r = restore_ids_if_repaired(db, format);
    if (r >= 0)
        r = db_run_script(db, "PRAGMA journal_mode = WAL");
    if (r < 0)
        return set_open_error(path, r, db_get_error_message(db), error);

    /* A daemon that was killed in a commit may have left it unflushed, and clients are about to see it. */
    sqlite3_wal_checkpoint(db_get_handle(db), NULL);
    r = migrate_store(db, path, format, error);
    if (r < 0)
        return r;
    *ret = TAKE_PTR(db);
    return 0;
}

int schema_force_write(Db *db) {
    return migration_write_format(db, STORE_FORMAT);
}
