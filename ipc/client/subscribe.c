#include "subscribe.h"

#include <string.h>

DEFINE_CLEANUP(ExecutorReply *, executor_reply_free)
#define _cleanup_reply_ _cleanup_(executor_reply_freep)

static int send_subscription_call(ExecutorClient *client, Call *call, ReplyReader *read,
                                  ExecutorCompletion completion) {
    if (call->request)
        call->request->reader_userdata = &client->subscription;
    return client_send_call(client, call, read, completion);
}

static int copy_retention(Request *request, const char *executor, const char *label) {
    request->retention[0] = request_copy(request, executor, strlen(executor));
    request->retention[1] = request_copy(request, label, strlen(label));
    return request->retention[0] && request->retention[1] ? 0 : -ENOMEM;
}

int executor_client_retain_history(ExecutorClient *client, const char *executor, const char *label,
                                   ExecutorCompletion completion) {
    Call call = call_begin_executor(&client->connection, executor, EXECUTOR_INTERFACE, "RetainHistory");
    call_check_text(&call, "label", label);
    CALL_APPEND(&call, "s", label);
    CALL_STEP(&call, copy_retention(call.request, executor ?: DEFAULT_EXECUTOR, label ?: ""));
    return send_subscription_call(client, &call, subscription_on_retained, completion);
}

static int call_subscribe(ExecutorClient *client, ExecutorCompletion completion) {
    Call call = call_begin_manager(&client->connection, MANAGER_INTERFACE, "Subscribe");
    return send_subscription_call(client, &call, subscription_on_confirmed, completion);
}

int executor_client_subscribe(ExecutorClient *client, ExecutorFinishHandler *handler, void *userdata,
                              ExecutorCompletion completion) {
    subscription_start(&client->subscription, handler, userdata);
    return call_subscribe(client, completion);
}

int executor_client_unsubscribe(ExecutorClient *client, ExecutorCompletion completion) {
    subscription_stop(&client->subscription);
    Call call = call_begin_manager(&client->connection, MANAGER_INTERFACE, "Unsubscribe");
    return client_send_call(client, &call, NULL, completion);
}

static int list_finished_tasks(ExecutorClient *client, ExecutorTaskFilter filter, ExecutorReply **ret) {
    filter.by_finish = true;
    return executor_client_list_tasks(client, &filter, executor_blocking(ret));
}

/* Finds the finish_sequence of the last task that was reported. If there is none, or it was deleted, steps
 * back from `newest_sequence` to before the subscription. */
static int find_replay_start(ExecutorClient *client, uint64_t newest_sequence, uint64_t *ret) {
    const Subscription *subscription = &client->subscription;
    _cleanup_reply_ ExecutorReply *last = NULL;
    int r = subscription->last_id
                ? executor_client_get_task(client, subscription->last_id, executor_blocking(&last))
                : -ESRCH;
    if (r >= 0 && last->tasks->finish_sequence > 0) {
        *ret = last->tasks->finish_sequence;
        return 0;
    }
    if (r < 0 && r != -ESRCH)
        return r;

    for (uint64_t distance = 16;; distance *= 4) {
        _cleanup_reply_ ExecutorReply *page = NULL;
        uint64_t sequence = newest_sequence > distance ? newest_sequence - distance : 0;
        r = list_finished_tasks(client, (ExecutorTaskFilter){.finished_after = sequence, .limit = 1}, &page);
        if (r < 0)
            return r;
        if (sequence == 0 || (page->count > 0 && page->tasks->finish_time_usec < subscription->start_time)) {
            *ret = sequence;
            return 0;
        }
    }
}

static int replay_missed_tasks(ExecutorClient *client) {
    _cleanup_reply_ ExecutorReply *newest = NULL;
    int r = list_finished_tasks(client, (ExecutorTaskFilter){.reverse = true, .limit = 1}, &newest);
    if (r < 0 || newest->count == 0)
        return r;

    uint64_t sequence = 0, end = newest->tasks->finish_sequence;
    r = find_replay_start(client, end, &sequence);
    while (r >= 0 && sequence < end) {
        _cleanup_reply_ ExecutorReply *page = NULL;
        r = list_finished_tasks(client, (ExecutorTaskFilter){.finished_after = sequence}, &page);
        if (r < 0 || page->count == 0)
            break;
        for (size_t i = 0; i < page->count; i++) {
            const ExecutorTaskInfo *task =
                (const void *)((const char *)page->tasks + i * client->layout.sizes[LAYOUT_TASK_INFO]);
            sequence = task->finish_sequence;
            if (sequence <= end)
                subscription_replay_task(&client->subscription, task);
        }
    }
    return r;
}

static int resume_subscription(ExecutorClient *client) {
    subscription_begin_replay(&client->subscription);
    int r = call_subscribe(client, executor_blocking(NULL));
    if (r >= 0)
        r = replay_missed_tasks(client);
    subscription_end_replay(&client->subscription, r >= 0);
    return r;
}

/* An executor that no longer exists has no history to retain. */
static int resume_retention(ExecutorClient *client) {
    const Buffer *retained = &client->subscription.retained;
    _cleanup_(buffer_clear) Buffer nulstr = {}; /* a copy, since a handler may retain more meanwhile */
    if (buffer_append(&nulstr, retained->data, retained->size) < 0)
        return error_no_memory(&client->connection.error);

    for (const char *string = NULL; (string = nulstr_next(&nulstr, string));) {
        const char *executor = TAKE(string, nulstr_next(&nulstr, string));
        int r = executor_client_retain_history(client, executor, string, executor_blocking(NULL));
        if (r < 0 && r != -ENXIO)
            return r;
    }
    return 0;
}

int client_restore_subscription(ExecutorClient *client) {
    if (!client->subscription.is_confirmed)
        subscription_stop(&client->subscription);
    int r = resume_retention(client);
    return r < 0 || !client->subscription.is_confirmed ? r : resume_subscription(client);
}
