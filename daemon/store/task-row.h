/* A stored task, with the columns that clients can see. */
#pragma once

#include <sys/types.h>

#include "db.h"
#include "runner/protocol/result.h"

/* The result of the latest attempt; see TASK_RESULT_COLUMNS. */
typedef struct TaskResultRow {
    int32_t exit_code, signal;
    char *error;
    uint64_t cpu_usec, memory_peak, output_bytes, omitted_output_bytes;
    uint32_t terminated_process_count;
    bool output_in_file[STREAM_COUNT];
    Buffer output[STREAM_COUNT]; /* only with `with_output`, and unless `output_in_file` */
} TaskResultRow;

/* Strings may be NULL. Free it with task_row_clear(). */
typedef struct TaskRow {
    uint64_t id;
    char *executor;
    TaskState state;
    TaskCause cause;
    int32_t priority;
    uint32_t attempt;
    uid_t owner;
    uint32_t stored_bytes;
    uint64_t retried_as;
    uint64_t dependency_set_id;
    uint64_t submit_time, start_time, finish_time, finish_sequence;
    bool is_attached;   /* submitted by Run */
    uint64_t runner_id; /* of a running command; else 0 */
    char *user, *label, *after_label, *directory, *unique_key;
    Buffer argv;
    TaskResultRow result;

    bool is_redacted; /* the fields that the client may not see have been cleared */
} TaskRow;

void task_row_clear(TaskRow *row);

/* Returns 1, or 0 if there is no such task. */
int store_read_task(Db *db, uint64_t id, bool with_output, TaskRow *ret);

/* For other queries: the SQL column list, and the function that copies a row with those columns. */
const char *task_row_get_columns(bool with_output);
int task_row_read(sqlite3_stmt *row, bool with_output, TaskRow *ret);
