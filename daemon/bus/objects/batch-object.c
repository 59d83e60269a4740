#include "batch-object.h"

#include <errno.h>
#include <string.h>

#include "arguments.h"
#include "base/timer.h"
#include "batch-claims.h"
#include "batch-input-methods.h"
#include "batch-properties.h"
#include "batch-results-method.h"
#include "batch-suspend-methods.h"
#include "bus/access/authorization.h"
#include "bus/access/object-paths.h"
#include "core/part.h"
#include "members.h"
#include "operations/batch-retry.h"
#include "operations/task-cancellation.h"
#include "scheduler/batch-watch.h"
#include "task-filter.h"
#include "task-options.h"

#define STATES_UNSUCCESSFUL (STATES_FINISHED & ~(1U << TASK_SUCCEEDED))

static int check_batch_exists(Manager *manager, uid_t owner, const char *label, Error *error) {
    Db *db = store_get_loop_db(manager->context.store);
    int r = batch_get_first_part(&manager->registry, owner, label) ? 1 : store_batch_exists(db, owner, label);
    return r > 0 ? 0 : r < 0 ? store_set_read_error(db, r, error) : batch_set_missing_error(label, 0, error);
}

static int open_batch(sd_bus_message *call, size_t size, Request **ret, Error *error) {
    int r = batch_request_new(call, size, ret, error);
    const BatchRequest *request = (BatchRequest *)*ret;
    return r < 0 ? r
                 : check_batch_exists(request->request.peer->manager, request->owner, request->label, error);
}

int method_get_batch(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    _cleanup_request_ Request *request = NULL;
    _cleanup_free_ char *path = NULL;
    Error error = {};
    const char *label = "";

    int r = sd_bus_message_read(call, "s", &label);
    if (r >= 0)
        r = check_label_length("The label", label, &error);
    if (r >= 0)
        r = request_new(call, sizeof(Request), &request, &error);
    if (r >= 0)
        r = check_batch_exists(manager, request->peer->account->uid, label, &error);
    if (r >= 0)
        r = sd_bus_path_encode(BATCH_PATH_PREFIX, label, &path);
    if (r >= 0)
        request_reply(request, "o", path);
    return request_make_result(r, &request, &error, ret_error);
}

typedef struct WaitRequest {
    BatchRequest batch;
    BatchWatch watch;
    Waiters timeout_waiters; /* only request_wait()'s timer wakes these */
    BatchSummary summary;    /* after a timeout */
} WaitRequest;

static void destroy_wait_request(BatchRequest *request) {
    batch_watch_stop(&((WaitRequest *)request)->watch);
    batch_summary_clear(&((WaitRequest *)request)->summary);
}

static void send_wait_reply(WaitRequest *request, bool is_finished, const BatchSummary *summary) {
    _cleanup_message_ sd_bus_message *reply = NULL;
    int r = sd_bus_message_new_method_return(request->batch.request.call, &reply);
    if (r >= 0)
        r = sd_bus_message_append(reply, "b", is_finished);
    if (r >= 0)
        r = batch_append_properties(reply, &request->batch.request.peer->manager->registry, summary);
    batch_request_send(&request->batch, reply, batch_summary_estimate_bytes(summary), r);
}

static void on_batch_finished(BatchWatch *watch) {
    WaitRequest *request = CONTAINER_OF(watch, WaitRequest, watch);
    if (watch->result == BATCH_MISSING)
        batch_set_missing_error(request->batch.label, 0, &request->batch.query.error);
    if (!batch_request_fail_if_needed(&request->batch))
        send_wait_reply(request, true, watch->summary);
}

static int read_summary(StoreQuery *query, Db *db) {
    WaitRequest *request = CONTAINER_OF(query, WaitRequest, batch.query);
    int r = store_summarize_batch(db, request->batch.owner, request->batch.label, &request->summary);
    if (r == 0)
        batch_set_missing_error(request->batch.label, 0, &query->error);
    return r;
}

/* `request.number` is whether a part was busy before the query. */
static void on_summary_read(LoopEvent *event) {
    WaitRequest *request = CONTAINER_OF(event, WaitRequest, batch.query.event);
    if (!batch_request_fail_if_needed(&request->batch))
        send_wait_reply(request,
                        !request->batch.request.number &&
                            item_counts_sum(&request->summary.counts, STATES_UNFINISHED) == 0,
                        &request->summary);
}

static void on_wait_timeout(Waiter *waiter, const TaskOutcome *unused) {
    WaitRequest *request = CONTAINER_OF(waiter, WaitRequest, batch.request.waiter);
    Request *base = &request->batch.request;
    batch_watch_stop(&request->watch);
    waiter_remove(&base->disconnect_waiter);
    base->number = batch_find_busy_part(&base->peer->manager->registry, request->batch.owner,
                                        request->batch.label, 0) != NULL;
    batch_request_start_query(&request->batch, read_summary, on_summary_read);
}

static int method_wait(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    Manager *manager = userdata;
    _cleanup_request_ Request *base = NULL;
    Error error = {};
    uint64_t usec = 0;

    int r = sd_bus_message_read(call, "t", &usec);
    if (r >= 0)
        r = open_batch(call, sizeof(WaitRequest), &base, &error);
    if (r < 0)
        return method_make_result(r, &error, ret_error);

    WaitRequest *request = (WaitRequest *)base;
    request->batch.destroy = destroy_wait_request;
    r = request_wait(base, &request->timeout_waiters, usec, on_wait_timeout);
    if (r >= 0 && usec > 0)
        r = batch_watch_start(&request->watch, &manager->registry, request->batch.owner, request->batch.label,
                              on_batch_finished, &error);
    return request_make_result(r, &base, &error, ret_error);
}

/* A `part_id` of 0 is the whole batch. The filter borrows the label. */
static TaskFilter get_part_filter(const BatchRequest *request, uint64_t part_id) {
    return (TaskFilter){.label = request->label,
                        .by_owner = true,
                        .owner = request->owner,
                        .by_part = part_id != 0,
                        .part_id = part_id};
}

static int cancel_batch(sd_bus_message *call, Manager *manager, uint64_t part_id, CancelScope scope,
                        sd_bus_error *ret_error) {
    _cleanup_request_ Request *base = NULL;
    Error error = {};
    int r = open_batch(call, sizeof(BatchRequest), &base, &error);
    BatchRequest *request = (BatchRequest *)base;
    if (r >= 0 && part_id != 0)
        r = part_find(&manager->registry, request->owner, request->label, part_id, &(Part *){NULL}, &error);
    if (r < 0)
        return method_make_result(r, &error, ret_error);

    _cleanup_(task_filter_clear) TaskFilter filter = get_part_filter(request, part_id);
    request->label = NULL;
    r = tasks_cancel_matching(&manager->registry, &filter, scope, &base->number,
                              request_get_number_completion(base), &error);
    return request_make_result(r, &base, &error, ret_error);
}

static int method_cancel(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    return cancel_batch(call, manager, 0, CANCEL_ALL, ret_error);
}

static int method_cancel_part(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    uint64_t part_id = 0;
    int r = sd_bus_message_read(call, "t", &part_id);
    return r < 0 ? r : cancel_batch(call, manager, part_id ?: UINT64_MAX, CANCEL_ALL, ret_error);
}

static int method_cancel_pending(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    uint64_t part_id = 0;
    int r = sd_bus_message_read(call, "t", &part_id);
    return r < 0 ? r : cancel_batch(call, manager, part_id, CANCEL_PENDING_ITEMS, ret_error);
}

typedef struct RetryRequest {
    BatchRequest batch;
    BatchRetryRequest retry;
    Submission options;
} RetryRequest;

static const DictionaryKey retry_keys[] = {
    {"States", "as", offsetof(BatchRetryRequest, states), read_state_set},
    {"OnlyItems", "b", offsetof(BatchRetryRequest, only_items)},
    {},
};

static void destroy_retry_request(BatchRequest *request) {
    submission_clear(&((RetryRequest *)request)->options);
}

static int authorize_retry(void *request, const Pool *pool, Error *error) {
    return access_check_submitter(((Request *)request)->peer, pool, error);
}

static int start_retry(sd_bus_message *call, RetryRequest *request, bool has_options, Error *error) {
    Request *base = &request->batch.request;
    Account *owner = accounts_get(&base->peer->manager->accounts, request->batch.owner);
    if (!owner)
        return -ENOMEM;
    submission_init(&request->options, SUBMISSION_RETRY, owner);
    request->batch.destroy = destroy_retry_request;
    request->retry = (BatchRetryRequest){request->batch.label, .options = &request->options,
                                         .authorize = authorize_retry, .count = &base->number};

    int r = has_options ? read_dictionary_keys(call, retry_keys, &request->retry, error) : 0;
    if (r >= 0 && has_options)
        r = read_task_options(call, &request->options, error);
    if (r >= 0 && (request->retry.states & ~STATES_UNSUCCESSFUL))
        return error_set(error, ERROR_INVALID_ARGS,
                         "Invalid States value: expected failed, timed-out, cancelled, discarded or lost.");
    request->retry.states = request->retry.states ?: STATES_UNSUCCESSFUL;
    return r < 0 ? r
                 : batch_retry(base->peer->manager, &request->retry, request_get_number_completion(base),
                               error);
}

static int retry_batch(sd_bus_message *call, bool has_options, sd_bus_error *ret_error) {
    _cleanup_request_ Request *request = NULL;
    Error error = {};
    int r = open_batch(call, sizeof(RetryRequest), &request, &error);
    if (r >= 0)
        r = start_retry(call, (RetryRequest *)request, has_options, &error);
    return request_make_result(r, &request, &error, ret_error);
}

static int method_retry(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    return retry_batch(call, false, ret_error);
}

static int method_retry_with(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    return retry_batch(call, true, ret_error);
}

static int method_retain_results(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    _cleanup_request_ Request *base = NULL;
    Error error = {};
    uint64_t finished_after = 0, after_id = 0;

    int r = sd_bus_message_read(call, "tt", &finished_after, &after_id);
    if (r >= 0)
        r = open_batch(call, sizeof(BatchRequest), &base, &error);
    const BatchRequest *request = (BatchRequest *)base;
    if (r >= 0)
        r = batch_claim_results(base->peer, request->owner, request->label, finished_after, after_id, &error);
    if (r >= 0)
        request_reply(base, "");
    return request_make_result(r, &base, &error, ret_error);
}

static const sd_bus_vtable vtable[] = {
    SD_BUS_VTABLE_START(0),
    SD_BUS_METHOD_WITH_ARGS("Append", SD_BUS_ARGS("t", part, "aaay", items, "a{sv}", input),
                            SD_BUS_RESULT("t", item_count), method_append_items, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Wait", SD_BUS_ARGS("t", usec), SD_BUS_RESULT("b", finished, "a{sv}", batch),
                            method_wait, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Cancel", SD_BUS_NO_ARGS, SD_BUS_RESULT("t", count), method_cancel, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("CancelPart", SD_BUS_ARGS("t", part), SD_BUS_RESULT("t", count),
                            method_cancel_part, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("CancelPending", SD_BUS_ARGS("t", part), SD_BUS_RESULT("t", count),
                            method_cancel_pending, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Suspend", SD_BUS_ARGS("t", part), SD_BUS_NO_RESULT, method_suspend_batch,
                            METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Continue", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_continue_batch,
                            METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Retry", SD_BUS_NO_ARGS, SD_BUS_RESULT("t", count), method_retry, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("RetryWith", SD_BUS_ARGS("a{sv}", selection, "a{sv}", options),
                            SD_BUS_RESULT("t", count), method_retry_with, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("ListResults", SD_BUS_ARGS("a{sv}", filter),
                            SD_BUS_RESULT("a(" RESULT_MEMBERS ")", results, "b", finished),
                            method_list_results, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("RetainResults", SD_BUS_ARGS("t", finished_after, "t", after_id),
                            SD_BUS_NO_RESULT, method_retain_results, METHOD_FLAGS),
    SD_BUS_VTABLE_END,
};

static int find_batch(sd_bus *bus, const char *path, const char *interface, void *manager, void **ret_found,
                      sd_bus_error *ret_error) {
    _cleanup_free_ char *label = NULL;
    *ret_found = manager;
    return batch_path_parse(path, &(uid_t){0}, &label);
}

int batch_objects_add(Manager *manager, sd_bus *bus) {
    int r = sd_bus_add_fallback_vtable(bus, NULL, BATCH_PATH_PREFIX, BATCH_INTERFACE, vtable, find_batch,
                                       manager);
    if (r >= 0)
        r = sd_bus_add_fallback_vtable(bus, NULL, BATCH_PATH_PREFIX, BATCH_INTERFACE,
                                       batch_properties_get_vtable(), find_batch, manager);
    return r < 0 ? r
                 : sd_bus_add_fallback(bus, NULL, BATCH_PATH_PREFIX, batch_properties_handle_call, manager);
}
