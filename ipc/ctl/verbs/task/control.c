#include "control.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "connection/reply.h"
#include "format/json.h"
#include "format/messages.h"
#include "format/values.h"
#include "options/global-options.h"
#include "selection/ownership.h"
#include "selection/tasks.h"

#define ERRORS_PRINTED_MAX 10

void report_count(const Selection *selection, const char *past_tense_verb, uint64_t count) {
    const char *executor = selection->filter.executor;
    if (global.json)
        json_print(json_set(json_new_object(), "Count", json_from_uint64(count)));
    else if (selection->ids.size == 0 || count < selection_get_ids(selection).count)
        printf("%s %" PRIu64 " task%s%s%s.\n", past_tense_verb, count, get_plural_suffix(count),
               executor ? " of " : "", executor ?: "");
}

static int apply_to_filter(ExecutorClient *client, const ExecutorTaskFilter *filter, void *userdata) {
    FilterOperation *operation = userdata;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = operation->apply(client, filter, executor_blocking(&reply));
    operation->count += r == 0 ? reply->count : 0;
    return r;
}

int apply_filter_operation(ExecutorClient *client, const Selection *selection, FilterOperation operation,
                           const char *past_tense_verb) {
    int r = selection_require(client, selection) ?: selection_require_own(client, selection);
    if (r == 0)
        r = selection_visit_filters(client, selection, apply_to_filter, &operation);
    if (r == 0)
        report_count(selection, past_tense_verb, operation.count);
    return r;
}

void on_task_operation_reply(const ExecutorReply *reply, void *userdata) {
    TaskOperation *operation = userdata;
    bool is_task_error = reply->error == -EBUSY || reply->error == -ESRCH;
    bool is_stale = is_task_error && !operation->is_selected_by_id;
    if (reply->error < 0 && !is_stale && !operation->is_aborted) {
        if (++operation->error_count <= ERRORS_PRINTED_MAX || !is_task_error)
            operation->status = report_client_error(reply->error, reply->message);
        operation->is_aborted = !is_task_error;
    }
    if (reply->error < 0)
        return;

    operation->count++;
    if (reply->id > 0 && global.json)
        json_stream_add(&operation->new_ids, json_set(json_new_object(), "Id", json_from_uint64(reply->id)));
    else if (reply->id > 0)
        printf("%" PRIu64 "\n", reply->id);
}

static int apply_to_page(ExecutorClient *client, const ExecutorTaskInfo *tasks, size_t count,
                         void *userdata) {
    TaskOperation *operation = userdata;
    int r = 0;
    for (size_t i = 0; r == 0 && i < count; i++)
        r = operation->apply(client, tasks[i].id, executor_async(on_task_operation_reply, operation));
    executor_client_drain(client, 0);
    return operation->is_aborted ? operation->status : r;
}

void print_error_count(const TaskOperation *operation) {
    if (operation->error_count > ERRORS_PRINTED_MAX)
        print_message("%" PRIu64 " tasks in total were not changed.", operation->error_count);
}

int apply_task_operation(ExecutorClient *client, const Selection *selection, TaskOperation *operation) {
    operation->is_selected_by_id = selection->ids.size > 0;
    int r = selection_visit_own_pages(client, selection, apply_to_page, operation);
    print_error_count(operation);
    return r ?: operation->status;
}

int select_tasks(ExecutorClient *client, char **arguments, unsigned states, Selection *selection) {
    int r = selection_parse(arguments, selection) ?: selection_require(client, selection);
    selection_set_default_states(selection, states);
    return r;
}
