/* Reads the command and the options that an attempt of a task runs with. */
#pragma once

#include "db.h"
#include "task-spec.h"

/* Free it with stored_job_clear(). */
typedef struct StoredJob {
    TaskSpec spec; /* without `label` and `unique_key` */
    Buffer argv;
    uint32_t attempt;
    const char *corruption; /* if not NULL, why the job must not run */
} StoredJob;

void stored_job_clear(StoredJob *job);

/* Replaces the contents of `job`. Returns 1, or 0 if there is no such task. */
int store_read_job(Db *db, uint64_t id, StoredJob *job);
