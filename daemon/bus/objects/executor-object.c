#include "executor-object.h"

#include <errno.h>
#include <string.h>

#include "arguments.h"
#include "basic/strv.h"
#include "batch-input-methods.h"
#include "bus/access/object-paths.h"
#include "bus/access/visibility.h"
#include "bus/connection/server.h"
#include "call-methods.h"
#include "core/pool-status.h"
#include "executor-properties.h"
#include "members.h"
#include "operations/metrics.h"
#include "operations/run-state.h"
#include "operations/settings-update.h"
#include "operations/worker-check.h"
#include "request.h"
#include "selection-methods.h"
#include "submit-methods.h"
#include "wire/wire.h"

static int enumerate_executors(sd_bus *bus, const char *prefix, void *userdata, char ***ret_paths,
                               sd_bus_error *ret_error) {
    Manager *manager = userdata;
    _cleanup_strv_free_ char **paths = calloc(manager->registry.pools.count + 1, sizeof(char *));
    if (!paths)
        return -ENOMEM;

    size_t count = 0;
    Pool *pool;
    POOL_FOREACH(pool, &manager->registry)
        if (pool->listed && executor_path_encode(pool, &paths[count++]) < 0)
            return -ENOMEM;
    *ret_paths = TAKE_PTR(paths);
    return 1;
}

static int run_operation(sd_bus_message *call, Pool *pool, int (*operation)(Pool *, Completion, Error *),
                         sd_bus_error *ret_error) {
    _cleanup_request_ Request *request = NULL;
    Error error = {};
    int r = request_new(call, sizeof(Request), &request, &error);
    if (r >= 0)
        r = operation(pool, request_get_completion(request), &error);
    return request_make_result(r, &request, &error, ret_error);
}

static int method_revert(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return run_operation(call, pool, pool_revert, ret_error);
}

static int method_shutdown(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return run_operation(call, pool, pool_shutdown, ret_error);
}

static int method_start(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return run_operation(call, pool, pool_start, ret_error);
}

static int method_pause(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return run_operation(call, pool, pool_pause, ret_error);
}

static int method_resume(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return run_operation(call, pool, pool_resume, ret_error);
}

typedef struct PendingShutdown {
    Request request;
    Buffer ids;
} PendingShutdown;

static void destroy_pending_shutdown(Request *request) {
    buffer_clear(&((PendingShutdown *)request)->ids);
}

static void on_shutdown_stored(void *userdata, const Error *error) {
    PendingShutdown *pending = userdata;
    if (error) {
        request_fail(&pending->request, error);
        return;
    }

    _cleanup_message_ sd_bus_message *reply = NULL;
    int r = sd_bus_message_new_method_return(pending->request.call, &reply);
    if (r >= 0)
        r = sd_bus_message_append_array(reply, 't', pending->ids.data, pending->ids.size);
    peer_announce_cost(pending->request.peer, (MessageCost){pending->ids.size}, NULL);
    request_send(&pending->request, reply, r);
}

static int method_shutdown_now(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    Pool *pool = userdata;
    _cleanup_request_ Request *request = NULL;
    Error error = {};

    int r = request_new(call, sizeof(PendingShutdown), &request, &error);
    if (r >= 0) {
        request->destroy = destroy_pending_shutdown;
        r = pool_shutdown_now(pool, &((PendingShutdown *)request)->ids,
                              (Completion){on_shutdown_stored, request}, &error);
    }
    return request_make_result(r, &request, &error, ret_error);
}

typedef struct PendingAwait {
    Request request;
    Pool *pool;
} PendingAwait;

static void destroy_pending_await(Request *request) {
    pool_unref(((PendingAwait *)request)->pool);
}

static void on_await_finished(Waiter *waiter, const TaskOutcome *unused) {
    Request *request = CONTAINER_OF(waiter, Request, waiter);
    request_reply(request, "b", !request_has_timed_out(request));
}

static int await_condition(sd_bus_message *call, Pool *pool, bool is_met, Waiters *waiters,
                           sd_bus_error *ret_error) {
    _cleanup_request_ Request *request = NULL;
    Error error = {};
    uint64_t usec = 0;

    int r = sd_bus_message_read(call, "t", &usec);
    if (r >= 0 && (is_met || usec == 0))
        return sd_bus_reply_method_return(call, "b", is_met);
    if (r >= 0)
        r = request_new(call, sizeof(PendingAwait), &request, &error);
    if (r >= 0) {
        ((PendingAwait *)request)->pool = pool_ref(pool);
        request->destroy = destroy_pending_await;
        r = request_wait(request, waiters, usec, on_await_finished);
    }
    return request_make_result(r, &request, &error, ret_error);
}

static int method_await_termination(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    Pool *pool = userdata;
    return await_condition(call, pool, pool_is_terminated(pool), &pool->termination_waiters, ret_error);
}

static int method_await_idle(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    Pool *pool = userdata;
    return await_condition(call, pool, !pool_has_work(pool), &pool->idle_waiters, ret_error);
}

/* On the system service, permission to tune an executor is not permission to see what its workers print. */
static void fail_worker_check(Request *request, const Error *error) {
    Error visible = *error;
    char *output = strstr(visible.message, LAST_OUTPUT_PREFIX);
    if (output && !access_is_root(request->peer))
        *output = '\0';
    request_fail(request, &visible);
}

static void on_prestarted(void *userdata, const Error *error) {
    Request *request = userdata;
    if (error)
        fail_worker_check(request, error);
    else
        request_reply(request, "u", (uint32_t)request->number);
}

static int method_prestart(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    Pool *pool = userdata;
    _cleanup_request_ Request *request = NULL;
    Error error = {};
    int r = request_new(call, sizeof(Request), &request, &error);
    if (r >= 0)
        r = worker_check_prestart(pool, &request->number, (Completion){on_prestarted, request}, &error);
    return request_make_result(r, &request, &error, ret_error);
}

static void on_renewed(void *request, const Error *error) {
    if (error)
        fail_worker_check(request, error);
    else
        request_reply(request, "");
}

static int method_renew_workers(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    Pool *pool = userdata;
    _cleanup_request_ Request *request = NULL;
    Error error = {};
    int r = request_new(call, sizeof(Request), &request, &error);
    if (r >= 0)
        r = worker_check_renew(pool, (Completion){on_renewed, request}, &error);
    return request_make_result(r, &request, &error, ret_error);
}

/* RetainHistory replies at once. Its request is kept until the caller disconnects. */
typedef struct RetentionRequest {
    Request request;
    Retention retention;
    char label[];
} RetentionRequest;

static void on_retaining_peer_disconnected(Waiter *disconnect_waiter, const TaskOutcome *unused) {
    RetentionRequest *retention_request =
        CONTAINER_OF(disconnect_waiter, RetentionRequest, request.disconnect_waiter);
    history_release(&retention_request->retention);
    request_free(&retention_request->request);
}

static int method_retain_history(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    Pool *pool = userdata;
    _cleanup_request_ Request *request = NULL;
    Error error = {};
    const char *label = NULL;

    int r = sd_bus_message_read(call, "s", &label);
    if (r >= 0)
        r = check_label_length("The label", label, &error);
    if (r >= 0)
        r = request_new(call, sizeof(RetentionRequest) + strlen(label) + 1, &request, &error);
    if (r >= 0)
        r = request_watch_caller(request, on_retaining_peer_disconnected);
    if (r >= 0)
        r = sd_bus_reply_method_return(call, "");
    if (r >= 0) {
        RetentionRequest *retention_request = (RetentionRequest *)request;
        history_retain_for_user(pool, &retention_request->retention,
                                memcpy(retention_request->label, label, strlen(label) + 1),
                                request->peer->account->uid);
    }
    return request_make_result(r, &request, &error, ret_error);
}

static int append_numbers(sd_bus_message *reply, const char *name, const uint64_t *numbers, size_t size) {
    int r = wire_open_entry(reply, name, "at");
    if (r >= 0)
        r = sd_bus_message_append_array(reply, 't', numbers, size);
    return r < 0 ? r : wire_close_entry(reply);
}

static int append_metrics(sd_bus_message *reply, const Metrics *metrics) {
    const Histogram *wait = &metrics->queue_wait, *run = &metrics->run_time;
    int r = wire_open_entry(reply, "Finished", "a{st}");
    if (r >= 0)
        r = append_state_counts(reply, metrics->finished);
    if (r >= 0)
        r = wire_close_entry(reply);
    if (r >= 0)
        r = append_numbers(reply, "BucketBoundsUSec", histogram_bounds_usec, sizeof(histogram_bounds_usec));
    if (r >= 0)
        r = append_numbers(reply, "QueueWaitBuckets", wait->buckets, sizeof(wait->buckets));
    if (r >= 0)
        r = append_numbers(reply, "RunTimeBuckets", run->buckets, sizeof(run->buckets));
    return r < 0 ? r
                 : sd_bus_message_append(reply, "{sv}{sv}", "QueueWaitSumUSec", "t", wait->sum_usec,
                                         "RunTimeSumUSec", "t", run->sum_usec);
}

static int method_get_metrics(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    _cleanup_message_ sd_bus_message *reply = NULL;
    int r = sd_bus_message_new_method_return(call, &reply);
    if (r >= 0)
        r = sd_bus_message_open_container(reply, 'a', "{sv}");
    if (r >= 0)
        r = append_metrics(reply, ((Pool *)pool)->components.metrics);
    if (r >= 0)
        r = sd_bus_message_close_container(reply);
    return r < 0 ? r : sd_bus_message_send(reply);
}

static const sd_bus_vtable vtable[] = {
    SD_BUS_VTABLE_START(0),
    SD_BUS_METHOD_WITH_ARGS("Configure", SD_BUS_ARGS("a{sv}", settings), SD_BUS_NO_RESULT, method_configure,
                            METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Revert", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_revert, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Submit", SD_BUS_ARGS("as", argv, "a{sv}", options), SD_BUS_RESULT("t", id),
                            method_submit, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("SubmitMany", SD_BUS_ARGS("aaay", argvs, "a{sv}", options),
                            SD_BUS_RESULT("at", ids, "s", refusal), method_submit_many, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS(
        "CreatePart", SD_BUS_ARGS("aay", command_template, "a{sv}", options, "aaay", items, "a{sv}", input),
        SD_BUS_RESULT("t", part), method_create_part, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Run", SD_BUS_ARGS("as", argv, "a{sv}", options),
                            SD_BUS_RESULT("t", id, "s", state, "i", code), method_run, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Call", SD_BUS_ARGS("ay", request, "a{sv}", options), SD_BUS_RESULT("ay", reply),
                            method_call, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("CallText", SD_BUS_ARGS("s", request), SD_BUS_RESULT("s", reply),
                            method_call_text, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("CallMany", SD_BUS_ARGS("a(tay)", requests, "a{sv}", options), SD_BUS_NO_RESULT,
                            method_call_many, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Shutdown", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_shutdown, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("ShutdownNow", SD_BUS_NO_ARGS, SD_BUS_RESULT("at", never_started),
                            method_shutdown_now, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("AwaitTermination", SD_BUS_ARGS("t", usec), SD_BUS_RESULT("b", terminated),
                            method_await_termination, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Start", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_start, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("PrestartCoreThreads", SD_BUS_NO_ARGS, SD_BUS_RESULT("u", started),
                            method_prestart, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("RenewWorkers", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_renew_workers,
                            METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Pause", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_pause, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Resume", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_resume, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("AwaitIdle", SD_BUS_ARGS("t", usec), SD_BUS_RESULT("b", idle), method_await_idle,
                            METHOD_FLAGS),
    SELECTION_METHODS(method_list_executor_tasks, method_count_executor_tasks, method_cancel_executor_tasks,
                      method_hold_executor_tasks, method_release_executor_tasks, method_clean_executor_tasks),
    SD_BUS_METHOD_WITH_ARGS("RetainHistory", SD_BUS_ARGS("s", label), SD_BUS_NO_RESULT, method_retain_history,
                            METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("GetMetrics", SD_BUS_NO_ARGS, SD_BUS_RESULT("a{sv}", metrics), method_get_metrics,
                            METHOD_FLAGS),
    SD_BUS_SIGNAL_WITH_ARGS("Admitted", SD_BUS_ARGS("t", id, "t", cookie), 0),
    SD_BUS_VTABLE_END,
};

int executor_objects_add(Manager *manager, sd_bus *bus) {
    int r = sd_bus_add_fallback_vtable(bus, NULL, EXECUTOR_PATH_PREFIX, EXECUTOR_INTERFACE, vtable,
                                       executor_find_object, manager);
    if (r >= 0)
        r = sd_bus_add_node_enumerator(bus, NULL, EXECUTOR_PATH_PREFIX, enumerate_executors, manager);
    return r < 0 ? r : executor_properties_add(manager, bus);
}

void executor_emit_listed(const Pool *pool, bool is_listed) {
    sd_bus *bus = server_get_broker_bus();
    _cleanup_free_ char *path = NULL;
    if (bus && executor_path_encode(pool, &path) >= 0)
        (is_listed ? sd_bus_emit_object_added : sd_bus_emit_object_removed)(bus, path);
}
