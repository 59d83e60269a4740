#include "formats.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "basic/clock.h"
#include "runner/handle/format-1.h"

/* States and causes are the numbers of contract/task-state.h, and times are CLOCK_REALTIME microseconds. A
 * string list is a blob of NUL-terminated strings. */
static const char format_1[] =
    /* The last id and the last finish_sequence given, so that neither is reused. */
    "CREATE TABLE high_water (id INTEGER NOT NULL, finish_sequence INTEGER NOT NULL);"
    "INSERT INTO high_water VALUES (0, 0);"

    "CREATE TABLE executors ("
    " name TEXT PRIMARY KEY,"
    " created INTEGER NOT NULL DEFAULT 0," /* by CreateExecutor, rather than by a file */
    " settings BLOB,"                      /* a string list of KEY=VALUE: the run-time settings */
    " file_path TEXT,"
    " file_settings BLOB,"                   /* as last read without an error */
    " run_state INTEGER NOT NULL DEFAULT 0," /* what was asked for: 0 running, 1 shutdown, 2 stop */
    " paused INTEGER NOT NULL DEFAULT 0);"

    /* Environments and inputs, each stored once. */
    "CREATE TABLE blobs (id INTEGER PRIMARY KEY, hash INTEGER NOT NULL, uses INTEGER NOT NULL);"
    "CREATE INDEX blobs_by_hash ON blobs (hash);"
    /* Apart from the count, which would otherwise rewrite the data whenever it changes. */
    "CREATE TABLE blob_data (id INTEGER PRIMARY KEY, data BLOB NOT NULL);"

    "CREATE TABLE tasks ("
    " id INTEGER PRIMARY KEY,"
    " executor TEXT NOT NULL,"
    " state INTEGER NOT NULL,"
    " cause INTEGER NOT NULL DEFAULT 0," /* while unfinished: it is being cancelled */
    " owner INTEGER NOT NULL,"
    " priority INTEGER NOT NULL,"
    " attempt INTEGER NOT NULL DEFAULT 0,"
    " retries INTEGER NOT NULL,"
    " attached INTEGER NOT NULL," /* by Run: its caller's pid, or 1 if that is not known */
    " runner INTEGER,"            /* the runner of the running attempt */
    " gate INTEGER,"              /* the id of its wait group */
    " due_time INTEGER,"
    " unique_key TEXT,"
    " label TEXT,"
    " stored_bytes INTEGER NOT NULL," /* what it counts against its owner's quota */
    " submit_time INTEGER NOT NULL,"
    " start_time INTEGER,"
    " finish_time INTEGER,"
    " finish_sequence INTEGER,"
    " exit_code INTEGER NOT NULL DEFAULT -1,"
    " signal INTEGER,"
    " retried_as INTEGER NOT NULL DEFAULT 0,"
    " cpu_usec INTEGER,"
    " memory_peak INTEGER,"
    " output_bytes INTEGER,"
    " output_files INTEGER,"          /* a bit for each stream that is in a file, not in this row */
    " timeout_usec INTEGER NOT NULL," /* 0: the executor's */
    " umask INTEGER NOT NULL,"
    " separate_stderr INTEGER NOT NULL,"
    " environment INTEGER NOT NULL," /* blobs, or 0 */
    " input INTEGER NOT NULL,"
    " user TEXT NOT NULL,"
    " error TEXT,"
    " directory TEXT,"
    " argv BLOB NOT NULL," /* a string list; empty for a request to a warm worker */
    " output BLOB,"
    " error_output BLOB);"

    /* Whatever a filter selects is a few ranges of one of these, each by id or by finish_sequence. */
    "CREATE INDEX by_state ON tasks (executor, state, retried_as != 0, label IS NULL);"
    "CREATE INDEX by_state_finish ON tasks (executor, state, retried_as != 0, label IS NULL, finish_sequence)"
    " WHERE finish_sequence IS NOT NULL;"
    "CREATE INDEX by_label ON tasks (label, executor, state, retried_as != 0) WHERE label IS NOT NULL;"
    "CREATE INDEX by_label_finish ON tasks (label, executor, state, retried_as != 0, finish_sequence)"
    " WHERE label IS NOT NULL AND finish_sequence IS NOT NULL;"

    "CREATE TABLE dependencies (gate INTEGER, task INTEGER, PRIMARY KEY (gate, task)) WITHOUT ROWID;"
    "CREATE INDEX dependencies_by_task ON dependencies (task);";

static const char format_2[] =
    /* The last saved reading of the history clock, with the other clocks at that moment. */
    "ALTER TABLE high_water ADD history_time INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE high_water ADD boot_stamp INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE high_water ADD wall_time INTEGER NOT NULL DEFAULT 0;"

    "ALTER TABLE tasks ADD inherited_environment INTEGER NOT NULL DEFAULT 0;" /* blobs, or 0 */
    "ALTER TABLE tasks ADD attributes INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE tasks ADD exit_type INTEGER;" /* NULL: the executor's */
    "ALTER TABLE tasks ADD input_mode INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE tasks ADD output_limit INTEGER NOT NULL DEFAULT 0;" /* 0: the executor's */
    "ALTER TABLE tasks ADD halt_group INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE tasks ADD dependency_set INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE tasks ADD wait_stamp INTEGER;"  /* a boot stamp of the start of its delay or back-off */
    "ALTER TABLE tasks ADD slot_number INTEGER;" /* of the running attempt */
    "ALTER TABLE tasks ADD omitted_output_bytes INTEGER;"
    "ALTER TABLE tasks ADD terminated_process_count INTEGER;"
    /* Added to finish_time, it gives the time of finishing on the history clock. */
    "ALTER TABLE tasks ADD finish_time_offset INTEGER NOT NULL DEFAULT 0;"
    "CREATE INDEX by_halt_group ON tasks (halt_group, owner, state) WHERE halt_group != 0;"
    "CREATE INDEX by_dependency_set ON tasks (dependency_set, state) WHERE dependency_set != 0;"

    /* A set is named after the first task that was given it. */
    "ALTER TABLE dependencies RENAME gate TO dependency_set;"

    /* For each task that has been retried, the end of its chain of retries. 0 if that succeeded and has been
     * deleted. */
    "CREATE TABLE retries (task INTEGER PRIMARY KEY, latest INTEGER NOT NULL);"
    "CREATE INDEX retries_by_latest ON retries (latest);"

    /* How many finished, never retried tasks have been deleted. */
    "CREATE TABLE deleted_counts ("
    " executor TEXT NOT NULL,"
    " label TEXT NOT NULL," /* '' for none */
    " owner INTEGER NOT NULL,"
    " state INTEGER NOT NULL,"
    " count INTEGER NOT NULL,"
    " finish_time INTEGER NOT NULL," /* the latest among them, on the history clock */
    " PRIMARY KEY (executor, label, owner, state)) WITHOUT ROWID;";

static const char format_3[] =
    /* See parts.h. AUTOINCREMENT, so that no id is reused. */
    "CREATE TABLE parts ("
    " id INTEGER PRIMARY KEY AUTOINCREMENT,"
    " owner INTEGER NOT NULL,"
    " label TEXT NOT NULL,"
    " executor TEXT NOT NULL,"
    " user TEXT NOT NULL,"
    " key INTEGER NOT NULL,"
    " items_per_task INTEGER NOT NULL,"
    " total_items INTEGER NOT NULL DEFAULT 0,"
    " stored_bytes INTEGER NOT NULL,"
    " input_complete INTEGER NOT NULL DEFAULT 0,"
    " next_item INTEGER NOT NULL DEFAULT 0,"
    " next_sequence_number INTEGER NOT NULL,"
    " stop_cause INTEGER NOT NULL DEFAULT 0,"
    " retry_states INTEGER NOT NULL DEFAULT 0,"
    " retry_item INTEGER NOT NULL DEFAULT 0,"
    " retry_sequence INTEGER NOT NULL DEFAULT 0," /* the last finish_sequence when the retry began */
    " due_time INTEGER NOT NULL DEFAULT 0,"       /* this and change_time are on the history clock */
    " dependency_set INTEGER NOT NULL DEFAULT 0,"
    " held INTEGER NOT NULL DEFAULT 0,"
    " halts INTEGER NOT NULL,"
    " erased INTEGER NOT NULL DEFAULT 0,"
    " create_time INTEGER NOT NULL,"
    " change_time INTEGER NOT NULL);"
    "CREATE INDEX parts_by_label ON parts (label, owner);"
    "CREATE INDEX parts_by_executor ON parts (executor);"
    "CREATE INDEX parts_by_dependency_set ON parts (dependency_set) WHERE dependency_set != 0;"
    "CREATE TABLE deleted_parts (id INTEGER PRIMARY KEY);" /* whose other rows remain to be deleted */
    "ALTER TABLE high_water ADD part_set INTEGER NOT NULL DEFAULT 0;"

    /* Apart from the cursors, which would otherwise rewrite it. It has the columns of TASK_OPTION_COLUMNS,
     * and the data of TASK_BLOB_COLUMNS. */
    "CREATE TABLE part_definitions ("
    " id INTEGER PRIMARY KEY, template BLOB NOT NULL, columns BLOB NOT NULL,"
    " priority INTEGER, retries INTEGER, separate_stderr INTEGER, timeout_usec INTEGER, exit_type INTEGER,"
    " output_limit INTEGER, halt_group INTEGER, umask INTEGER, input_mode INTEGER, directory TEXT,"
    " after_label TEXT, environment BLOB, inherited_environment BLOB, attributes BLOB, input BLOB);"

    "CREATE TABLE part_items (part INTEGER NOT NULL, first_item INTEGER NOT NULL, item_count INTEGER NOT "
    "NULL,"
    " data BLOB NOT NULL);" /* see contract/packed-items.h */
    "CREATE UNIQUE INDEX items_by_part ON part_items (part, first_item);"

    "CREATE TABLE part_outcomes ("
    " part INTEGER, first_item INTEGER, item_count INTEGER NOT NULL, sequence_number INTEGER NOT NULL,"
    " id INTEGER NOT NULL," /* of the deleted task, or 0; the rest is as in `tasks` */
    " state INTEGER NOT NULL, cause INTEGER, exit_code INTEGER, signal INTEGER, attempt INTEGER,"
    " submit_time INTEGER, start_time INTEGER, finish_time INTEGER, finish_sequence INTEGER, cpu_usec "
    "INTEGER,"
    " memory_peak INTEGER, output_bytes INTEGER, omitted_output_bytes INTEGER,"
    " PRIMARY KEY (part, first_item)) WITHOUT ROWID;"
    "CREATE INDEX unsuccessful_outcomes ON part_outcomes (part, first_item) WHERE state != 3;"
    "CREATE INDEX outcomes_by_finish ON part_outcomes (part, finish_sequence);"

    /* The items in part_outcomes, and how many of them await a retry. */
    "CREATE TABLE part_counts (part INTEGER, state INTEGER, had_task INTEGER,"
    " count INTEGER NOT NULL, retry_count INTEGER NOT NULL,"
    " finish_time INTEGER NOT NULL," /* the latest among them, on the history clock */
    " PRIMARY KEY (part, state, had_task)) WITHOUT ROWID;"
    "CREATE INDEX deleted_counts_by_label ON deleted_counts (label, owner);"

    "ALTER TABLE tasks ADD part INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE tasks ADD first_item INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE tasks ADD item_count INTEGER NOT NULL DEFAULT 1;"
    "ALTER TABLE tasks ADD sequence_number INTEGER NOT NULL DEFAULT 0;"
    "CREATE INDEX by_item ON tasks (part, first_item) WHERE part != 0 AND retried_as = 0;"

    /* Of a queued task that may have started: the id of the start journal that can tell. Else 0. */
    "ALTER TABLE tasks ADD start_mark INTEGER NOT NULL DEFAULT 0;"

    "ALTER TABLE tasks ADD after_label TEXT;" /* until that batch has succeeded */
    "CREATE INDEX by_after_label ON tasks (label, owner, after_label)"
    " WHERE after_label IS NOT NULL AND state = 0;"
    "ALTER TABLE tasks ADD held INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE dependencies ADD required INTEGER NOT NULL DEFAULT 1;"   /* of RequiredOutcome */
    "ALTER TABLE dependencies ADD succeeded INTEGER NOT NULL DEFAULT 0;"; /* and has been deleted */

typedef struct OutputScan {
    Db *db;
    int output_directory_fd;
} OutputScan;

static int store_omitted_bytes(sqlite3_stmt *row, void *userdata) {
    const OutputScan *scan = userdata;
    uint64_t id = db_column_unsigned(row, 0), count = 0;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        const char *data = sqlite3_column_blob(row, 2 + stream);
        count +=
            db_column_unsigned(row, 1) & 1U << stream
                ? format_1_count_omitted_in_file(scan->output_directory_fd, id, stream)
                : format_1_count_omitted_in_memory(data, (uint64_t)sqlite3_column_bytes(row, 2 + stream));
    }
    int r = count == 0 ? 0
                       : db_run(scan->db, "UPDATE tasks SET omitted_output_bytes = ?2 WHERE id = ?1",
                                DB_VALUES(DB_INT(id), DB_INT(count)));
    return r < 0 ? r : 0;
}

/* In format 1 only the output itself says that the limit truncated it. */
static int recover_omitted_bytes(Db *db) {
    const char *store_path = sqlite3_db_filename(db_get_handle(db), "main");
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%.*soutput", (int)(basename(store_path) - store_path), store_path);
    _cleanup_close_ int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return db_query_once(db,
                         "SELECT id, output_files, output, error_output FROM tasks WHERE output_bytes > 0",
                         NULL, store_omitted_bytes, &(OutputScan){db, fd});
}

static int convert_to_format_2(Db *db) {
    /* Format 1 kept a waiting task's stamp in `runner`, and took it from CLOCK_MONOTONIC. */
    uint64_t monotonic = now_usec(CLOCK_MONOTONIC), suspended = usec_sub(now_usec(CLOCK_BOOTTIME), monotonic);
    int r = db_query_once(
        db, "UPDATE tasks SET wait_stamp = runner + ?1, runner = NULL WHERE state = 0 AND runner",
        DB_VALUES(DB_INT(suspended)), NULL, NULL);
    if (r >= 0)
        r = db_query_once(db, "UPDATE tasks SET finish_time_offset = ?1 - finish_time WHERE finish_time > ?1",
                          DB_VALUES(DB_INT(now_usec(CLOCK_REALTIME))), NULL, NULL);
    if (r >= 0)
        r = recover_omitted_bytes(db);
    if (r < 0)
        return r;

    return db_run_script(
        db,
        /* Not every program of format 1 raised the last id on insertion. */
        "UPDATE high_water SET id = max(id, coalesce((SELECT max(id) FROM tasks), 0));"

        /* A chain ends at a task that was not retried, or that has been deleted. */
        "WITH RECURSIVE chain (task, link) AS (SELECT id, retried_as FROM tasks WHERE retried_as > id UNION "
        "ALL"
        " SELECT task, retried_as FROM chain JOIN tasks ON id = link WHERE retried_as > id)"
        " INSERT INTO retries SELECT task, max(link) FROM chain GROUP BY task;"

        /* Format 1 deleted a wait group's dependencies when one failed, and only the error still names that
           one. */
        "REPLACE INTO dependencies SELECT gate, CAST(substr(error, 6) AS INTEGER) FROM tasks"
        " WHERE cause = 6 AND gate AND error GLOB 'Task [1-9]* did not succeed.';"
        "UPDATE tasks SET dependency_set = gate"
        " WHERE attempt = 0 AND retried_as = 0 AND gate IN (SELECT dependency_set FROM dependencies);"
        "DELETE FROM dependencies WHERE dependency_set NOT IN"
        " (SELECT dependency_set FROM tasks WHERE dependency_set != 0);"
        "UPDATE OR REPLACE dependencies SET task = (SELECT latest FROM retries WHERE task = "
        "dependencies.task)"
        " WHERE task IN (SELECT task FROM retries)");
}

const FormatStep format_steps[STORE_FORMAT] = {
    {format_1, NULL, (const char *const[]){"environment", "input", NULL}},
    {format_2, convert_to_format_2, (const char *const[]){"inherited_environment", "attributes", NULL}},
    {format_3},
};
