/* The blobs and the dependency set that a task's row refers to. They are released or moved when the task
 * succeeds, is retried or is deleted. */
#pragma once

#include "task-columns.h"

#define DECLARE_BLOB_ID(column, ...) int64_t column;

/* 0 is no blob. */
typedef struct TaskBlobIds {
    TASK_BLOB_COLUMNS(DECLARE_BLOB_ID)
} TaskBlobIds;

typedef struct TaskReferences {
    TaskBlobIds blobs;
    uint64_t dependency_set_id;
    bool has_succeeded, was_retried, has_label, has_items, is_attached;
} TaskReferences;

/* Returns 1, or 0 if there is no such task. */
int task_references_load(Db *db, uint64_t id, TaskReferences *ret);

/* The caller then zeroes the blob columns, or deletes the row. */
int task_references_release_blobs(Db *db, const TaskReferences *references);
