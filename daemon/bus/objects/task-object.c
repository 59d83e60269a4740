#include "task-object.h"

#include <string.h>

#include "basic/strv.h"
#include "bus/access/object-paths.h"
#include "core/task-read.h"
#include "core/task.h"
#include "history/output.h"
#include "members.h"
#include "operations/task-cancellation.h"
#include "operations/task-control.h"
#include "request.h"
#include "submit-methods.h"
#include "task-properties.h"
#include "task-view.h"

#define ENUMERATED_TASKS_MAX 100

static int add_path(const TaskSummary *task, void *paths) {
    char path[TASK_PATH_MAX];
    return strv_append(paths, task_path_format(path, task->id));
}

/* Lists the newest tasks for `busctl tree`. For any other `prefix` it lists none, so that GetManagedObjects
 * returns only executors. */
static int enumerate_tasks(sd_bus *bus, const char *prefix, void *manager, char ***ret_paths,
                           sd_bus_error *ret_error) {
    _cleanup_strv_free_ char **paths = NULL;
    const TaskFilter newest = {.limit = ENUMERATED_TASKS_MAX, .reverse = true};
    int r = strcmp(prefix, TASK_PATH_PREFIX) != 0
                ? 0
                : store_scan_tasks(store_get_loop_db(((Manager *)manager)->context.store), &newest, add_path,
                                   &paths);
    if (r < 0)
        return r;
    *ret_paths = TAKE_PTR(paths);
    return 1;
}

static void on_wait_finished(Waiter *waiter, const TaskOutcome *outcome) {
    Request *request = CONTAINER_OF(waiter, Request, waiter);
    if (outcome) {
        request_reply(request, "si", task_state_names[outcome->state], outcome->code);
        return;
    }

    _cleanup_(task_row_clear) TaskRow row = {};
    Error error;
    if (task_read(&request->peer->manager->registry, request->number, false, &row, &error) < 0)
        request_fail(request, &error);
    else
        request_reply(request, "si", task_state_names[row.state],
                      task_get_exit_status(row.state, row.result.exit_code, row.result.signal));
}

static int method_wait(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    const TaskView *view = userdata;
    _cleanup_request_ Request *request = NULL;
    Error error = {};
    uint64_t usec = 0;

    int r = sd_bus_message_read(call, "t", &usec);
    if (r >= 0)
        r = request_new(call, sizeof(Request), &request, &error);
    if (r < 0)
        return method_make_result(r, &error, ret_error);

    Task *task = task_lookup(&view->manager->registry, view->id);
    request->number = view->id;
    if (task && usec > 0)
        r = request_wait(request, &task->waiters, usec, on_wait_finished);
    else
        on_wait_finished(&request->waiter, NULL);
    return request_make_result(r, &request, &error, ret_error);
}

static int method_cancel(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    const TaskView *view = userdata;
    _cleanup_request_ Request *request = NULL;
    Error error = {};

    int r = request_new(call, sizeof(Request), &request, &error);
    if (r >= 0)
        r = tasks_cancel_by_id(&view->manager->registry, view->id, CAUSE_CANCEL,
                               request_get_completion(request), &error);
    return request_make_result(r, &request, &error, ret_error);
}

static int method_kill(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    const TaskView *view = userdata;
    Error error = {};
    int32_t signal = 0;

    int r = sd_bus_message_read(call, "i", &signal);
    if (r >= 0)
        r = task_control_kill(&view->manager->registry, view->id, signal, &error);
    if (r >= 0)
        r = sd_bus_reply_method_return(call, "");
    return method_make_result(r, &error, ret_error);
}

static int method_set_priority(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    const TaskView *view = userdata;
    _cleanup_request_ Request *request = NULL;
    Error error = {};
    int32_t priority = 0;

    int r = sd_bus_message_read(call, "i", &priority);
    if (r >= 0)
        r = request_new(call, sizeof(Request), &request, &error);
    if (r >= 0)
        r = task_control_set_priority(&view->manager->registry, view->id, priority,
                                      request_get_completion(request), &error);
    return request_make_result(r, &request, &error, ret_error);
}

static int open_stream(sd_bus_message *call, const TaskView *view, int stream, sd_bus_error *ret_error) {
    _cleanup_request_ Request *request = NULL;
    Error error = {};

    _cleanup_close_ int fd = output_open(&view->manager->registry, view->id, stream, &error);
    int r = fd < 0 ? fd : request_new(call, sizeof(Request), &request, &error);
    if (r >= 0)
        r = peer_announce_cost(request->peer, (MessageCost){.fds = 1}, &error);
    if (r >= 0)
        request_reply(request, "h", fd);
    return request_make_result(r, &request, &error, ret_error);
}

static int method_open_output(sd_bus_message *call, void *view, sd_bus_error *ret_error) {
    return open_stream(call, view, STREAM_OUTPUT, ret_error);
}

static int method_open_error_output(sd_bus_message *call, void *view, sd_bus_error *ret_error) {
    return open_stream(call, view, STREAM_ERROR, ret_error);
}

static const sd_bus_vtable vtable[] = {
    SD_BUS_VTABLE_START(0),
    SD_BUS_METHOD_WITH_ARGS("Wait", SD_BUS_ARGS("t", usec), SD_BUS_RESULT("s", state, "i", code), method_wait,
                            METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Cancel", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_cancel, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Kill", SD_BUS_ARGS("i", signal), SD_BUS_NO_RESULT, method_kill, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("SetPriority", SD_BUS_ARGS("i", priority), SD_BUS_NO_RESULT, method_set_priority,
                            METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Retry", SD_BUS_NO_ARGS, SD_BUS_RESULT("t", id), method_retry, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("RetryWith", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("t", id),
                            method_retry_with, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("OpenOutput", SD_BUS_NO_ARGS, SD_BUS_RESULT("h", output), method_open_output,
                            METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("OpenErrorOutput", SD_BUS_NO_ARGS, SD_BUS_RESULT("h", output),
                            method_open_error_output, METHOD_FLAGS),
    SD_BUS_VTABLE_END,
};

int task_objects_add(Manager *manager, sd_bus *bus) {
    int r = sd_bus_add_fallback_vtable(bus, NULL, TASK_PATH_PREFIX, TASK_INTERFACE, vtable, task_view_find,
                                       manager);
    if (r >= 0)
        r = sd_bus_add_fallback_vtable(bus, NULL, TASK_PATH_PREFIX, TASK_INTERFACE,
                                       task_properties_get_vtable(), task_view_find, manager);
    return r < 0 ? r : sd_bus_add_node_enumerator(bus, NULL, TASK_PATH_PREFIX, enumerate_tasks, manager);
}
