/* Queries over many tasks: listing, counting, the scan for history limits, and recovery. */
#pragma once

#include "contract/errors.h"
#include "task-filter.h"
#include "task-row.h"

/* Handlers return 0 for the next task, more to stop, or a negative errno. This one takes ownership of `row`.
 */
int store_list_tasks(Db *db, const TaskFilter *filter, int (*handler)(TaskRow *row, void *userdata),
                     void *userdata);

/* What a finished task counts against HistoryBytes. HistoryLimit bounds the rows of ordinary size. */
#define ORDINARY_TASK_BYTES (16U << 10)

static inline uint64_t get_history_bytes(uint64_t output_bytes, uint64_t stored_bytes) {
    return output_bytes + (stored_bytes > ORDINARY_TASK_BYTES ? stored_bytes : 0);
}

/* The columns that trimming and purging need, borrowed for the call. */
typedef struct TaskSummary {
    uint64_t id;
    uid_t owner;
    bool has_succeeded;
    const char *executor, *label;
    uint64_t finish_time; /* on the history clock */
    uint64_t finish_sequence;
    uint64_t bytes; /* against HistoryBytes */

    /* The task has a label and one of the filter's `resumable_states`, and was not retried, so its batch can
     * be resumed. HistoryLimit does not count it, so all of its row counts in `bytes`. */
    bool is_resumable;
} TaskSummary;

int store_scan_tasks(Db *db, const TaskFilter *filter,
                     int (*handler)(const TaskSummary *task, void *userdata), void *userdata);

int store_count_tasks(Db *db, const TaskFilter *filter, uint64_t counts[static TASK_STATE_COUNT]);

/* What recovery needs of an unfinished task, borrowed for the call. */
typedef struct UnfinishedTask {
    uint64_t id;
    const char *executor;
    TaskState state; /* TASK_LOST if the stored value is invalid */
    TaskCause cause;
    uid_t owner;
    int32_t priority;
    uint32_t attempt, retries, stored_bytes;
    pid_t caller; /* as in NewTasks */
    bool is_request, is_held;
    uint64_t runner;
    uint64_t start_mark;
    uint32_t slot_number;   /* of a running task; 0 if it is not known */
    uint64_t waiting_since; /* a boot stamp */
    uint64_t wait_group_id, dependency_set_id, submit_time, due_time;
    uint64_t part_id;
    uint32_t item_count;
    const char *unique_key, *after_label;
} UnfinishedTask;

/* In the order of their ids. */
int store_load_unfinished(Db *db, int (*handler)(const UnfinishedTask *task, void *userdata), void *userdata);

int store_get_last_task_id(Db *db, uint64_t *ret);
