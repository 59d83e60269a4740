/* Selects a batch and its items. A function that returns int returns a status. */
#pragma once

#include "executor-client.h"

/* Gets the batch `label`, as (*ret)->batches[0]. An unknown label is an error. */
int batch_get(ExecutorClient *client, const char *label, ExecutorReply **ret);

/* The same, but leaves *ret NULL if `label` is NULL or names no batch of the caller. */
int batch_find(ExecutorClient *client, const char *label, ExecutorReply **ret);

/* These print the error for an unknown label, and the message for an abandoned input. */
int batch_report_unknown(const char *label);
void batch_print_abandoned(const char *label);

/* Whether items can still arrive, and whether the client that sent them exited before its input ended. */
static inline bool batch_is_reading(const ExecutorBatchInfo *batch) {
    return !batch->input_complete && batch->has_writer;
}

static inline bool batch_is_abandoned(const ExecutorBatchInfo *batch) {
    return !batch->input_complete && !batch->has_writer;
}

bool batch_is_finished(const ExecutorBatchInfo *batch);

/* Whether `part` is in `executor`, which is NULL for any. */
bool part_matches_executor(const ExecutorPartInfo *part, const char *executor);

/* The number of unfinished items without a task that `filter` would match if they had one. */
uint64_t batch_count_pending(const ExecutorBatchInfo *batch, const ExecutorTaskFilter *filter);

/* Likewise, the number of items that were cancelled before they had a task. */
uint64_t batch_count_skipped(const ExecutorBatchInfo *batch, const ExecutorTaskFilter *filter);

/* Like history_count_deleted(), but without the items that never had a task. */
int batch_count_deleted(ExecutorClient *client, const ExecutorBatchInfo *batch,
                        const ExecutorTaskFilter *filter, uint64_t counts[static EXECUTOR_TASK_STATE_COUNT]);

/* The number of plain tasks in `states`, including deleted ones. */
uint64_t batch_count_plain_tasks(const ExecutorBatchInfo *batch, unsigned states);

/* Returns 0 to continue, VISIT_STOP to end the iteration without an error, or a status. */
#define VISIT_STOP INT32_MAX
typedef int ItemVisitor(const ExecutorItemResult *item, void *userdata);

/* Visits the items in `states` (0 is all) in input order, one page at a time. `part` is NULL for the plain
 * tasks. Items that were appended after `part` was fetched are skipped, so the iteration ends for any input.
 */
int batch_visit_part(ExecutorClient *client, const char *label, const ExecutorPartInfo *part, unsigned states,
                     ItemVisitor *visit, void *userdata);

/* Visits the plain tasks, and then each part. */
int batch_visit_items(ExecutorClient *client, const ExecutorBatchInfo *batch, unsigned states,
                      ItemVisitor *visit, void *userdata);
