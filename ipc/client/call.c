#include "call.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "basic/cleanup.h"
#include "basic/text.h"
#include "contract/task-state.h"
#include "wire/wire.h"

/* dbus-daemon disconnects the sender of a message with more. */
#define BROKER_FDS_MAX 16U

static int create_message(Call *call, const char *path, const char *interface, const char *member) {
    Connection *connection = call->connection;
    call->request = request_new();
    if (!call->request)
        return -ENOMEM;
    return sd_bus_message_new_method_call(connection->bus, &call->message, connection->owner, path, interface,
                                          member);
}

static void call_begin(Call *call, const char *path, const char *interface, const char *member) {
    if (!call->connection->bus)
        CALL_CHECK(call, connection_fail(call->connection, ENOTCONN, "Not connected to executord."));
    CALL_STEP(call, create_message(call, path, interface, member));
}

Call call_begin_manager(Connection *connection, const char *interface, const char *member) {
    Call call = {.connection = connection};
    call_begin(&call, MANAGER_PATH, interface, member);
    return call;
}

Call call_begin_executor(Connection *connection, const char *executor, const char *interface,
                         const char *member) {
    Call call = {.connection = connection};
    CALL_CHECK(&call, connection_select_executor(connection, executor ?: DEFAULT_EXECUTOR));
    call_begin(&call, connection->executor_path, interface, member);
    return call;
}

Call call_begin_task(Connection *connection, uint64_t id, const char *interface, const char *member) {
    char path[sizeof(TASK_PATH_PREFIX) + 24];
    snprintf(path, sizeof(path), TASK_PATH_PREFIX "/%" PRIu64, id);
    Call call = {.connection = connection};
    call_begin(&call, path, interface, member);
    return call;
}

Call call_begin_batch(Connection *connection, const char *label, const char *interface, const char *member) {
    _cleanup_free_ char *path = NULL;
    Call call = {.connection = connection};
    if (!label || !label[0] || strlen(label) > LABEL_BYTES_MAX)
        CALL_CHECK(&call,
                   connection_fail(connection, EINVAL, "Invalid label '%.80s': expected 1 to %u bytes.",
                                   label ?: "", LABEL_BYTES_MAX));
    call_check_text(&call, "label", label);
    CALL_STEP(&call, sd_bus_path_encode(BATCH_PATH_PREFIX, label, &path));
    call_begin(&call, path, interface, member);
    return call;
}

int call_abort(Call *call) {
    request_free(call->request);
    sd_bus_message_unref(call->message);
    if (call->has_error_message)
        return call->result;
    return connection_fail(call->connection, -call->result, "Cannot make the call: %s.",
                           strerror(-call->result));
}

void call_check_text(Call *call, const char *description, const char *text) {
    if (text && !text_is_bus_string(text, strlen(text)))
        CALL_CHECK(call, connection_fail(call->connection, EINVAL, "The %s '%.80s' is not UTF-8.",
                                         description, text));
}

void call_check_descriptors(Call *call, size_t count) {
    Connection *connection = call->connection;
    if (count == 0 || call->result < 0)
        return;

    /* A bus drops a reply whose descriptor cannot reach the caller, and tells only the daemon. */
    if (connection->host || sd_bus_can_send(connection->bus, 'h') == 0)
        CALL_CHECK(call,
                   connection_fail(
                       connection, EINVAL,
                       "This connection cannot pass descriptors. Run the command on the service's host."));
    if (connection->owner && count > BROKER_FDS_MAX)
        CALL_CHECK(call,
                   connection_fail(connection, ENOBUFS,
                                   "The command has %zu descriptors; a bus passes at most %u. Close those "
                                   "that it does not need, or use the direct socket.",
                                   count, BROKER_FDS_MAX));
}

void call_append_array_entry(Call *call, const char *name, const char *signature, const void *data,
                             size_t size) {
    CALL_STEP(call, wire_open_entry(call->message, name, signature));
    CALL_STEP(call, sd_bus_message_append_array(call->message, signature[1], data, size));
    CALL_STEP(call, wire_close_entry(call->message));
}

void call_append_states_entry(Call *call, unsigned states) {
    const char *names[TASK_STATE_COUNT + 1] = {};
    size_t count = 0;
    for (TaskState state = 0; state < TASK_STATE_COUNT; state++)
        if (states & EXECUTOR_TASKS_IN(state))
            names[count++] = task_state_names[state];

    if (states >= EXECUTOR_TASKS_IN(TASK_STATE_COUNT))
        CALL_CHECK(call,
                   connection_fail(call->connection, EINVAL, "%#x is not a set of task states.", states));
    CALL_STEP(call, wire_open_entry(call->message, "States", "as"));
    CALL_STEP(call, sd_bus_message_append_strv(call->message, (char **)names));
    CALL_STEP(call, wire_close_entry(call->message));
}
