/* Deletes parts. Deleting its row removes a part at once; its items and outcomes follow in bounded steps. */
#pragma once

#include "parts.h"
#include "task-filter.h"

/* The strings are borrowed for the call. */
typedef struct PartStatus {
    uint64_t id;
    PartIdentity identity;
    uint64_t change_time;   /* of its last change or deleted task, on the history clock */
    bool has_pending_items; /* that will get a task */
    bool is_resumable;      /* it lacks input, or an item without a task has not succeeded */
    bool is_erased;         /* as in PartRow */
    bool has_tasks;         /* its label has some in its executor */
    bool has_tasks_anywhere;
} PartStatus;

/* Visits the part `id`, or with 0 all that match the filter's executor, `orphans`, label and owner, newest
 * first. */
typedef int PartStatusHandler(const PartStatus *status, void *userdata);
int store_visit_part_statuses(Db *db, const TaskFilter *filter, uint64_t id, PartStatusHandler *handler,
                              void *userdata);

int store_delete_part(Db *db, uint64_t id);

/* Both return 1 if a deleted part still has rows, or 0. The second deletes some of them. */
int store_has_deleted_parts(Db *db);
int store_reclaim_deleted_parts(Db *db);
