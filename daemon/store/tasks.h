/* The state transitions of a task's row, between task-insert.h and task-delete.h. A change to a row that is
 * missing, because its insertion was rejected, does nothing and returns 0. */
#pragma once

#include "runner/handle/start-journal.h"
#include "task-delete.h"
#include "task-insert.h"
#include "task-job.h"

#define STORE_ATTEMPT_HALTED 2

/* Marks the task as running, by a runner or (0) a warm worker, and reads its job. Returns 1, or 0. Returns
 * STORE_ATTEMPT_HALTED, and changes nothing, if another task of its halt group has ended without success. */
int store_begin_attempt(Db *db, uint64_t id, uint64_t runner_id, uint32_t slot_number, StoredJob *job);

/* Notes that a queued command may start, with `journal_id` as the journal that will tell, and reads the job
 * of that attempt. Returns 1; or 0, and changes nothing, for a Run, a task of a halted group, or a job of
 * more than `max_bytes`. */
int store_set_start_mark(Db *db, uint64_t id, uint64_t journal_id, uint32_t max_bytes, StoredJob *job);
int store_clear_start_mark(Db *db, uint64_t id);

/* These replace a task's start mark by its start. The first makes the task running. The second leaves its
 * state and the indexes to a store_end_attempt() that follows in the same transaction. */
int store_record_start(Db *db, const JobStart *start);
int store_record_past_start(Db *db, const JobStart *start);

/* Reverts store_begin_attempt(), for an attempt that never started. */
int store_undo_attempt(Db *db, uint64_t id);

/* Records the result of an attempt. With a final `state` the task is finished; with TASK_WAITING it waits in
 * a wait group of its own until `due_time`. */
int store_end_attempt(Db *db, uint64_t id, TaskState state, const RunnerResult *result, const char *error,
                      uint64_t due_time);

/* Finishes a task that is not running. */
int store_drop_task(Db *db, uint64_t id, TaskState state, TaskCause cause, const char *error);

/* Finishes a task with a corrupt row as lost, and leaves the rest of the row unchanged. */
int store_mark_task_corrupt(Db *db, uint64_t id, const char *error);

/* Records the `cause` with which an unfinished task is being cancelled, so that recovery completes the
 * cancellation after a crash. */
int store_mark_task_cancelled(Db *db, uint64_t id, TaskCause cause);

int store_set_priority(Db *db, uint64_t id, int32_t priority);

/* Queues the waiting tasks of a wait group, whose ids are from `wait_group_id` to `last_id`. */
int store_release_wait_group(Db *db, uint64_t wait_group_id, uint64_t last_id);

typedef struct TaskStatusRow {
    uid_t owner;
    bool has_succeeded;
} TaskStatusRow;

/* Unlike store_read_task(), its cost does not depend on the size of argv. Returns 0 if there is no such task.
 */
int store_read_task_status(Db *db, uint64_t id, TaskStatusRow *ret);
