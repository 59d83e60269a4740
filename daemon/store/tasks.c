#include "tasks.h"

#include "basic/clock.h"
#include "boot-stamp.h"
#include "history-clock.h"
#include "task-references.h"

#define SEQUENCE "(SELECT finish_sequence FROM high_water)"

#define IS_NOT_HALTED                                                                                        \
    "(halt_group = 0 OR NOT EXISTS (SELECT 1 FROM tasks AS other INDEXED BY by_halt_group WHERE halt_group " \
    "!= 0"                                                                                                   \
    " AND halt_group = tasks.halt_group AND owner = tasks.owner AND state IN (4, 5, 6, 8)))"

#define SQL_ASSIGN_PARAMETER(column, ...) ", " #column " = ?"
#define SQL_ERASE_IF_SUCCEEDED(column, ...) ", " #column " = iif(?2 = 3, 0, " #column ")"

#define RESULT_VALUE_INTEGER DB_INT
#define RESULT_VALUE_TEXT DB_TEXT
#define RESULT_VALUE(column, type, value) RESULT_VALUE_##type(value),

/* Increments SEQUENCE, for the task that is about to finish. */
static int advance_sequence(Db *db) {
    return history_clock_save(db, 1);
}

int store_begin_attempt(Db *db, uint64_t id, uint64_t runner_id, uint32_t slot_number, StoredJob *job) {
    const DbValue *values =
        DB_VALUES(DB_INT(id), DB_INT(runner_id), DB_INT(now_usec(CLOCK_REALTIME)), DB_INT(slot_number));
    int r = db_run(db,
                   "UPDATE tasks SET state = 2, attempt = attempt + 1, runner = ?2, start_time = ?3,"
                   " slot_number = ?4 WHERE id = ?1 AND state < 2 AND " IS_NOT_HALTED,
                   values);
    if (r == 0) {
        r = db_query(db, "SELECT 1 FROM tasks WHERE id = ?1 AND state < 2", values, NULL, NULL);
        return r > 0 ? STORE_ATTEMPT_HALTED : r;
    }
    return r < 0 ? r : store_read_job(db, id, job);
}

int store_set_start_mark(Db *db, uint64_t id, uint64_t journal_id, uint32_t max_bytes, StoredJob *job) {
    int r = db_run(db,
                   "UPDATE tasks SET start_mark = ?2 WHERE id = ?1 AND state < 2 AND NOT attached"
                   " AND stored_bytes <= ?3 AND " IS_NOT_HALTED,
                   DB_VALUES(DB_INT(id), DB_INT(journal_id), DB_INT(max_bytes)));
    if (r > 0)
        r = store_read_job(db, id, job);
    if (r > 0)
        job->attempt++;
    return r;
}

int store_clear_start_mark(Db *db, uint64_t id) {
    return db_run(db, "UPDATE tasks SET start_mark = 0 WHERE id = ?1 AND start_mark", DB_VALUES(DB_INT(id)));
}

int store_record_start(Db *db, const JobStart *start) {
    return db_run(db,
                  "UPDATE tasks SET state = 2, start_mark = 0, attempt = ?2, start_time = ?3, runner = ?4,"
                  " slot_number = ?5 WHERE id = ?1",
                  DB_VALUES(DB_INT(start->task_id), DB_INT(start->attempt), DB_INT(start->start_time),
                            DB_INT(start->runner_id), DB_INT(start->slot_number)));
}

int store_record_past_start(Db *db, const JobStart *start) {
    return db_run(db, "UPDATE tasks SET start_mark = 0, attempt = ?2, start_time = ?3 WHERE id = ?1",
                  DB_VALUES(DB_INT(start->task_id), DB_INT(start->attempt), DB_INT(start->start_time)));
}

static int read_status(sqlite3_stmt *row, void *userdata) {
    *(TaskStatusRow *)userdata = (TaskStatusRow){
        .owner = (uid_t)sqlite3_column_int64(row, 0),
        .has_succeeded = sqlite3_column_int(row, 1) == TASK_SUCCEEDED,
    };
    return 0;
}

int store_read_task_status(Db *db, uint64_t id, TaskStatusRow *ret) {
    return db_query(db, "SELECT owner, state FROM tasks WHERE id = ?1", DB_VALUES(DB_INT(id)), read_status,
                    ret);
}

int store_undo_attempt(Db *db, uint64_t id) {
    return db_run(db,
                  "UPDATE tasks SET state = 1, attempt = attempt - 1, runner = NULL, start_time = NULL,"
                  " slot_number = NULL WHERE id = ?1 AND state = 2",
                  DB_VALUES(DB_INT(id)));
}

static DbValue get_inline_output(const RunnerOutput *output) {
    return DB_BLOB(output->data, output->in_file ? 0 : output->size);
}

int store_end_attempt(Db *db, uint64_t id, TaskState state, const RunnerResult *result, const char *error,
                      uint64_t due_time) {
    const RunnerOutput *out = &result->output[STREAM_OUTPUT], *err = &result->output[STREAM_ERROR];
    TaskReferences erased = {};
    int r = state == TASK_SUCCEEDED ? task_references_load(db, id, &erased) : 0;
    if (r >= 0)
        r = task_references_release_blobs(db, &erased);
    if (r >= 0)
        r = advance_sequence(db);
    if (r < 0)
        return r;

    /* clang-format off */
    static const char sql[] =
        "UPDATE tasks SET state = ?2, cause = iif(?2, ?3, cause), runner = NULL, slot_number = NULL,"
        " gate = iif(?2, 0, id), due_time = ?4, wait_stamp = ?5, finish_time = iif(?2, ?6, NULL),"
        " finish_time_offset = iif(?2, ?7 - ?6, 0), finish_sequence = iif(?2, " SEQUENCE ", NULL),"
        " output_files = ?8, output = ?9, error_output = ?10"
        TASK_RESULT_COLUMNS(SQL_ASSIGN_PARAMETER) TASK_BLOB_COLUMNS(SQL_ERASE_IF_SUCCEEDED) " WHERE id = ?1";
    const DbValue values[] = {
        DB_INT(id), DB_INT(state), DB_INT(result->cause), DB_INT(due_time),
        DB_INT(state == TASK_WAITING ? boot_stamp_now() : 0), DB_INT(result->finish_time),
        DB_INT(history_clock_now()), DB_INT(out->in_file << STREAM_OUTPUT | err->in_file << STREAM_ERROR),
        get_inline_output(out), get_inline_output(err),
        TASK_RESULT_COLUMNS(RESULT_VALUE)
        {},
    };
    /* clang-format on */
    return db_run(db, sql, values);
}

int store_drop_task(Db *db, uint64_t id, TaskState state, TaskCause cause, const char *error) {
    int r = advance_sequence(db);
    if (r < 0)
        return r;
    return db_run(db,
                  "UPDATE tasks SET state = ?2, cause = ?3, error = ?4, finish_time = ?5,"
                  " finish_time_offset = ?6 - ?5, finish_sequence = " SEQUENCE
                  " WHERE id = ?1 AND state <= 2",
                  DB_VALUES(DB_INT(id), DB_INT(state), DB_INT(cause), DB_TEXT(error),
                            DB_INT(now_usec(CLOCK_REALTIME)), DB_INT(history_clock_now())));
}

int store_mark_task_corrupt(Db *db, uint64_t id, const char *error) {
    int r = db_run(db, "UPDATE tasks SET state = 1 WHERE id = ?1", DB_VALUES(DB_INT(id)));
    return r < 0 ? r : store_drop_task(db, id, TASK_LOST, CAUSE_VANISHED, error);
}

int store_mark_task_cancelled(Db *db, uint64_t id, TaskCause cause) {
    return db_run(db, "UPDATE tasks SET cause = ?2 WHERE id = ?1 AND state <= 2 AND cause = 0",
                  DB_VALUES(DB_INT(id), DB_INT(cause)));
}

int store_set_priority(Db *db, uint64_t id, int32_t priority) {
    return db_run(db, "UPDATE tasks SET priority = ?2 WHERE id = ?1",
                  DB_VALUES(DB_INT(id), DB_INT(priority)));
}

int store_release_wait_group(Db *db, uint64_t wait_group_id, uint64_t last_id) {
    return db_run(db,
                  "UPDATE tasks SET state = NOT held, gate = iif(held, 0, gate)"
                  " WHERE id BETWEEN ?1 AND ?2 AND state = 0 AND gate = ?1",
                  DB_VALUES(DB_INT(wait_group_id), DB_INT(last_id)));
}
