/* Deletes finished tasks and their output files. Runs on one of the store's reader threads. */
#pragma once

#include "core/context.h"
#include "retention.h"
#include "store/task-query.h"

typedef struct HistoryLimits {
    uint64_t count, bytes, age_usec;
} HistoryLimits;

typedef struct HistoryTotals {
    uint64_t count, bytes;

    /* On the history clock; UINT64_MAX if there is none. */
    uint64_t oldest_finish_time;
    uint64_t oldest_count_time; /* among the unexpired counts of deleted tasks */
} HistoryTotals;

typedef struct PurgeRequest {
    const Context *context;
    RetentionIndex *retentions;
    TaskFilter filter;
    HistoryLimits limits;

    /* Also deletes the counts of deleted tasks for each label that has no task left, except in the executors
     * that the nulstr `awaited_executors` names. */
    bool resets_counts;
    Buffer awaited_executors;

    /* Set by purge_run(). */
    uint64_t deleted_count;
    HistoryTotals remaining;
    bool has_retained_tasks;

    /* Set by part_purge_run(). */
    Buffer deleted_part_ids; /* of uint64_t */
    bool has_parts_in_use;   /* that are retained or can be resumed */
} PurgeRequest;

void purge_request_clear(PurgeRequest *request);

/* Deletes the tasks that match `filter` and exceed `limits`; fair-share.h selects them. Retained tasks are
 * neither deleted nor counted. Returns 0 or a negative errno, with `error` set unless a read failed. */
int purge_run(PurgeRequest *request, Db *db, Error *error);
