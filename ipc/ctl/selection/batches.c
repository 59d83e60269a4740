#include "batches.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "basic/cleanup.h"
#include "connection/reply.h"
#include "connection/service.h"
#include "format/batch-text.h"
#include "format/messages.h"
#include "format/task-text.h"
#include "history.h"

int batch_find(ExecutorClient *client, const char *label, ExecutorReply **ret) {
    if (!label)
        return 0;
    int r = CALL_WITH_RECONNECT(client, executor_client_get_batch(client, label, executor_blocking(ret)));
    return r == -ENOENT ? 0 : r;
}

int batch_report_unknown(const char *label) {
    return print_error("No task has the label '%s'. See `executorctl batches`.", label);
}

void batch_print_abandoned(const char *label) {
    _cleanup_free_ char *option = format_label_option("--resume", label);
    print_message("The input of '%s' is incomplete: its client exited before the end. Give the same input to "
                  "`executorctl map %s COMMAND`.",
                  label, option);
}

int batch_get(ExecutorClient *client, const char *label, ExecutorReply **ret) {
    return batch_find(client, label, ret) ?: *ret ? 0 : batch_report_unknown(label);
}

bool batch_is_finished(const ExecutorBatchInfo *batch) {
    return sum_state_counts(batch->counts, EXECUTOR_TASKS_UNFINISHED) == 0 && !batch_is_reading(batch);
}

bool part_matches_executor(const ExecutorPartInfo *part, const char *executor) {
    return !executor || strcmp(part->executor, executor) == 0;
}

uint64_t batch_count_pending(const ExecutorBatchInfo *batch, const ExecutorTaskFilter *filter) {
    if (filter->states != 0 && !(filter->states & EXECUTOR_TASKS_IN(EXECUTOR_TASK_QUEUED)))
        return 0;
    uint64_t count = 0;
    for (size_t i = 0; i < batch->n_parts; i++)
        count +=
            part_matches_executor(&batch->parts[i], filter->executor) ? batch->parts[i].pending_count : 0;
    return count;
}

uint64_t batch_count_skipped(const ExecutorBatchInfo *batch, const ExecutorTaskFilter *filter) {
    if (filter->states != 0 && !(filter->states & EXECUTOR_TASKS_IN(EXECUTOR_TASK_CANCELLED)))
        return 0;
    uint64_t count = 0;
    for (size_t i = 0; i < batch->n_parts; i++)
        count +=
            part_matches_executor(&batch->parts[i], filter->executor) ? batch->parts[i].skipped_count : 0;
    return count;
}

int batch_count_deleted(ExecutorClient *client, const ExecutorBatchInfo *batch,
                        const ExecutorTaskFilter *filter, uint64_t counts[static EXECUTOR_TASK_STATE_COUNT]) {
    int r = history_count_deleted(client, &(Selection){*filter}, counts);
    counts[EXECUTOR_TASK_CANCELLED] -=
        MIN(counts[EXECUTOR_TASK_CANCELLED], batch_count_skipped(batch, filter));
    return r;
}

uint64_t batch_count_plain_tasks(const ExecutorBatchInfo *batch, unsigned states) {
    uint64_t count = sum_state_counts(batch->counts, states), item_count = 0;
    for (size_t i = 0; i < batch->n_parts; i++)
        item_count += sum_state_counts(batch->parts[i].counts, states);
    return count > item_count ? count - item_count : 0;
}

static int visit_pages(ExecutorClient *client, const char *label, const ExecutorPartInfo *part,
                       unsigned states, ItemVisitor *visit, void *userdata) {
    ExecutorResultFilter filter = {.part = part ? part->id : 0, .states = states};
    for (;;) {
        _cleanup_reply_ ExecutorReply *reply = NULL;
        int r = CALL_WITH_RECONNECT(
            client, executor_client_list_results(client, label, &filter, executor_blocking(&reply)));
        if (r != 0 || reply->count == 0)
            return r;
        for (const ExecutorItemResult *item = reply->results; item < reply->results + reply->count; item++) {
            if (item->part != filter.part || (part && item->index >= part->item_count))
                return 0;
            r = visit(item, userdata);
            if (r != 0)
                return r;
            filter.from_index = item->index + 1;
        }
    }
}

int batch_visit_part(ExecutorClient *client, const char *label, const ExecutorPartInfo *part, unsigned states,
                     ItemVisitor *visit, void *userdata) {
    int r = visit_pages(client, label, part, states, visit, userdata);
    return r == VISIT_STOP ? 0 : r;
}

int batch_visit_items(ExecutorClient *client, const ExecutorBatchInfo *batch, unsigned states,
                      ItemVisitor *visit, void *userdata) {
    bool has_plain_tasks = batch_count_plain_tasks(batch, ~0U) > 0;
    int r = has_plain_tasks ? visit_pages(client, batch->label, NULL, states, visit, userdata) : 0;
    for (size_t i = 0; r == 0 && i < batch->n_parts; i++)
        r = visit_pages(client, batch->label, &batch->parts[i], states, visit, userdata);
    return r == VISIT_STOP ? 0 : r;
}
