/* executorctl retry */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "connection/reply.h"
#include "contract/task-state.h"
#include "control.h"
#include "format/allocation.h"
#include "format/json.h"
#include "format/messages.h"
#include "format/values.h"
#include "options/global-options.h"
#include "options/verb.h"
#include "selection/batches.h"
#include "selection/history.h"
#include "selection/ownership.h"
#include "selection/tasks.h"

/* Above this, the service retries the items, and makes their tasks as the executor has capacity. */
#define ITEMS_RETRIED_BY_ID_MAX 10000

typedef struct PendingRetry {
    TaskOperation *operation;
    uint64_t id;
} PendingRetry;

/* -EBUSY may only mean that the retry of a dependency is not stored yet, so the id is deferred. */
static void on_retried(const ExecutorReply *reply, void *userdata) {
    PendingRetry *retry = userdata;
    if (reply->error == -EBUSY)
        check_oom(buffer_append(&retry->operation->deferred_ids, &retry->id, sizeof(retry->id)));
    else
        on_task_operation_reply(reply, retry->operation);
}

static int retry_page(ExecutorClient *client, const ExecutorTaskInfo *tasks, size_t count, void *userdata) {
    TaskOperation *operation = userdata;
    _cleanup_free_ PendingRetry *retries = check_alloc(calloc(count + 1, sizeof(*retries)));
    int r = 0;
    for (size_t i = 0; r == 0 && i < count; i++) {
        retries[i] = (PendingRetry){operation, tasks[i].id};
        r = executor_client_retry(client, tasks[i].id, executor_async(on_retried, &retries[i]));
    }
    executor_client_drain(client, 0);
    return operation->is_aborted ? operation->status : r;
}

/* Retries `deferred_ids` sequentially in ascending order, so that one pass usually completes a dependency
 * chain. After a pass without progress, a final pass reports the errors. */
static int retry_deferred_tasks(ExecutorClient *client, TaskOperation *operation) {
    for (bool is_last_pass = false; operation->deferred_ids.size > 0;) {
        _cleanup_(buffer_clear) Buffer pass = TAKE(operation->deferred_ids, (Buffer){});
        uint64_t *ids = (void *)pass.data;
        size_t count = pass.size / sizeof(*ids);
        qsort(ids, count, sizeof(*ids), compare_ids);
        for (size_t i = 0; i < count; i++) {
            PendingRetry retry = {operation, ids[i]};
            int r = executor_client_retry(client, ids[i],
                                          is_last_pass ? executor_async(on_task_operation_reply, operation)
                                                       : executor_async(on_retried, &retry));
            executor_client_drain(client, 0);
            if (r != 0 || operation->is_aborted)
                return r ?: operation->status;
        }
        is_last_pass = operation->deferred_ids.size == pass.size;
    }
    return 0;
}

static int retry_selected_tasks(ExecutorClient *client, const Selection *selection,
                                TaskOperation *operation) {
    return selection_visit_own_pages(client, selection, retry_page, operation)
               ?: retry_deferred_tasks(client, operation);
}

/* The plain tasks and items of a batch that match --state. */
typedef struct BatchScan {
    Buffer plain_ids; /* of uint64_t */
    uint64_t item_count;
    bool needs_batch_retry; /* the items cannot be retried by their tasks' ids */
} BatchScan;

static void batch_scan_clear(BatchScan *scan) {
    buffer_clear(&scan->plain_ids);
}

/* The plain tasks come first, so stopping at an item misses none. */
static int scan_item(const ExecutorItemResult *item, void *userdata) {
    BatchScan *scan = userdata;
    if (item->part == 0)
        check_oom(buffer_append(&scan->plain_ids, &item->id, sizeof(item->id)));
    else if (item->state >= EXECUTOR_TASK_FAILED)
        scan->needs_batch_retry |=
            item->id == 0 || item->is_deleted || ++scan->item_count > ITEMS_RETRIED_BY_ID_MAX;
    return scan->needs_batch_retry ? VISIT_STOP : 0;
}

static int retry_batch(ExecutorClient *client, const ExecutorBatchInfo *batch,
                       const ExecutorTaskFilter *filter, const Buffer *plain_ids, TaskOperation *operation) {
    for (size_t i = 0; i < batch->n_parts; i++)
        if (!part_matches_executor(&batch->parts[i], filter->executor))
            return print_error(
                "The batch '%s' also has items in the executor '%s', and can be retried only as a "
                "whole. Omit -e.",
                batch->label, batch->parts[i].executor);

    _cleanup_reply_ ExecutorReply *reply = NULL;
    unsigned states = filter->states & EXECUTOR_TASKS_UNSUCCESSFUL;
    int r = executor_client_retry_batch(client, batch->label, states, true, NULL, executor_blocking(&reply));
    if (r != 0)
        return r;
    operation->count += reply->count;
    if (reply->count > 0)
        print_message("Queued %" PRIu64
                      " item%s again. No ids are printed, because the tasks are made later.",
                      reply->count, get_plural_suffix(reply->count));

    if (plain_ids->size > 0)
        r = retry_selected_tasks(client, &(Selection){*filter, *plain_ids}, operation);
    uint64_t plain_count = batch_count_plain_tasks(batch, states),
             listed_count = plain_ids->size / sizeof(uint64_t);
    if (r == 0 && plain_count > listed_count)
        return print_error("`clean` or the history limits deleted %" PRIu64
                           " of the tasks from `submit`, which "
                           "cannot be retried.",
                           plain_count - listed_count);
    return r;
}

static int retry_selection(ExecutorClient *client, const Selection *selection, TaskOperation *operation) {
    const ExecutorTaskFilter *filter = &selection->filter;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    _cleanup_(batch_scan_clear) BatchScan scan = {};
    int r = selection->ids.size > 0 ? 0 : batch_find(client, filter->label, &reply);
    if (reply && reply->batches->n_parts > 0)
        r = batch_visit_items(client, reply->batches, filter->states, scan_item, &scan);
    if (r != 0)
        return r;

    if (reply && batch_is_abandoned(reply->batches))
        batch_print_abandoned(filter->label);

    /* Only a retry of the batch lets a part that was cancelled or halted run the items that it still gets. */
    if (reply && (scan.needs_batch_retry || (scan.item_count > 0 && batch_is_reading(reply->batches))))
        return retry_batch(client, reply->batches, filter, &scan.plain_ids, operation);
    return retry_selected_tasks(client, selection, operation)
               ?: history_report_deleted(client, selection, EXIT_OTHER_FAILURE);
}

static int retry_tasks(ExecutorClient *client, char **arguments) {
    /* The tasks that this command creates may fail immediately, and must not be selected. */
    _cleanup_(selection_clear) Selection selection = {};
    int r = select_tasks(client, arguments, EXECUTOR_TASKS_UNSUCCESSFUL, &selection)
                ?: selection_exclude_later_tasks(client, &selection);
    if (r != 0)
        return r;
    if (selection.ids.size == 0)
        selection.filter.retried = EXECUTOR_RETRIED_NO;

    /* Every task that is not retried counts as an error, even when selected by a filter. */
    TaskOperation operation = {.is_selected_by_id = true};
    r = retry_selection(client, &selection, &operation);
    buffer_clear(&operation.deferred_ids);
    print_error_count(&operation);
    if (global.json)
        json_stream_end(&operation.new_ids);
    r = r ?: operation.status;
    if (r == 0 && operation.count == 0 && selection.ids.size > 0)
        return print_error("None of these tasks matches -e, --label and --state. Give the ids alone.");
    if (r == 0 && operation.count == 0 && !global.json)
        print_message("Nothing to retry.");
    return r;
}

const Verb verb_retry = {
    .name = "retry",
    .arguments = "[OPTIONS] [ID...]",
    .summary = "Submit tasks that did not succeed again, and print the new ids",
    .details = "A retry waits for the same tasks, or for their retries. A task is retried once.\n"
               "The exit status is 0 only if every selected task was retried. --label also\n"
               "retries the items that have no task, or a deleted one; then they get no id yet.\n",
    .examples = "executorctl retry 12\n"
                "executorctl retry --label gz --state failed\n",
    .options = {selection_option_table},
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .may_need_polkit = true, /* a retry keeps its priority */
    .run = retry_tasks,
};
