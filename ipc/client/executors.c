/* The operations on executors and on the service. */
#include "client.h"

#include <string.h>

#include "basic/strv.h"
#include "records.h"
#include "replies.h"
#include "wire/wire.h"

static int parse_assignment(const char *assignment, Settings *settings, Error *error) {
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return error_set(error, ERROR_INVALID_ARGS, "'%.80s' is not of the form KEY=VALUE.", assignment);
    _cleanup_free_ char *key = strndup(assignment, (size_t)(equals - assignment));
    return key ? settings_parse(settings, key, equals + 1, error) : error_no_memory(error);
}

static void append_settings(Call *call, char *const *assignments) {
    _cleanup_(settings_clear) Settings settings = {};
    STRV_FOREACH(assignment, assignments)
        CALL_CHECK(call, parse_assignment(*assignment, &settings, &call->connection->error));
    CALL_STEP(call, wire_append_settings(call->message, &settings));
}

static Call begin_call_with_name(ExecutorClient *client, const char *member, const char *executor) {
    Call call = call_begin_manager(&client->connection, MANAGER_INTERFACE, member);
    executor = executor ?: DEFAULT_EXECUTOR;
    CALL_CHECK(&call, executor_name_check(executor, &client->connection.error));
    CALL_APPEND(&call, "s", executor);
    return call;
}

int executor_client_create(ExecutorClient *client, const char *executor, char *const *settings,
                           ExecutorCompletion completion) {
    Call call = begin_call_with_name(client, "CreateExecutor", executor);
    append_settings(&call, settings);
    return client_send_call(client, &call, NULL, completion);
}

int executor_client_configure(ExecutorClient *client, const char *executor, char *const *settings,
                              ExecutorCompletion completion) {
    Call call = call_begin_executor(&client->connection, executor, EXECUTOR_INTERFACE, "Configure");
    append_settings(&call, settings);
    return client_send_call(client, &call, NULL, completion);
}

int executor_client_remove(ExecutorClient *client, const char *executor, ExecutorCompletion completion) {
    Call call = begin_call_with_name(client, "RemoveExecutor", executor);
    return client_send_call(client, &call, NULL, completion);
}

int executor_client_get_executor(ExecutorClient *client, const char *executor,
                                 ExecutorCompletion completion) {
    Call call = call_begin_executor(&client->connection, executor, PROPERTIES_INTERFACE, "GetAll");
    CALL_APPEND(&call, "s", EXECUTOR_INTERFACE);
    return client_send_call(client, &call, read_executor, completion);
}

int executor_client_get_executors(ExecutorClient *client, ExecutorCompletion completion) {
    Call call =
        call_begin_manager(&client->connection, "org.freedesktop.DBus.ObjectManager", "GetManagedObjects");
    return client_send_call(client, &call, read_executors, completion);
}

int executor_client_list_executors(ExecutorClient *client, ExecutorCompletion completion) {
    Call call = call_begin_manager(&client->connection, MANAGER_INTERFACE, "ListExecutors");
    return client_send_call(client, &call, read_names, completion);
}

int executor_client_get_setting(ExecutorClient *client, const char *executor, const char *key,
                                ExecutorCompletion completion) {
    int id = setting_from_key(key, &client->connection.error);
    if (id < 0)
        return id;
    Call call = call_begin_executor(&client->connection, executor, PROPERTIES_INTERFACE, "Get");
    CALL_APPEND(&call, "ss", EXECUTOR_INTERFACE, setting_table[id].name);
    if (call.request)
        call.request->setting = id;
    return client_send_call(client, &call, read_setting, completion);
}

static int call_await_method(ExecutorClient *client, const char *executor, const char *member, uint64_t usec,
                             ExecutorCompletion completion) {
    Call call = call_begin_executor(&client->connection, executor, EXECUTOR_INTERFACE, member);
    CALL_APPEND(&call, "t", usec);
    return client_send_call(client, &call, read_reached, completion);
}

int executor_client_await_termination(ExecutorClient *client, const char *executor, uint64_t usec,
                                      ExecutorCompletion completion) {
    return call_await_method(client, executor, "AwaitTermination", usec, completion);
}

int executor_client_await_idle(ExecutorClient *client, const char *executor, uint64_t usec,
                               ExecutorCompletion completion) {
    return call_await_method(client, executor, "AwaitIdle", usec, completion);
}

static int call_executor_method(ExecutorClient *client, const char *executor, const char *member,
                                ReplyReader *read, ExecutorCompletion completion) {
    Call call = call_begin_executor(&client->connection, executor, EXECUTOR_INTERFACE, member);
    return client_send_call(client, &call, read, completion);
}

int executor_client_revert(ExecutorClient *client, const char *executor, ExecutorCompletion completion) {
    return call_executor_method(client, executor, "Revert", NULL, completion);
}

int executor_client_get_metrics(ExecutorClient *client, const char *executor, ExecutorCompletion completion) {
    return call_executor_method(client, executor, "GetMetrics", read_metrics, completion);
}

int executor_client_shutdown(ExecutorClient *client, const char *executor, ExecutorCompletion completion) {
    return call_executor_method(client, executor, "Shutdown", NULL, completion);
}

int executor_client_shutdown_now(ExecutorClient *client, const char *executor,
                                 ExecutorCompletion completion) {
    return call_executor_method(client, executor, "ShutdownNow", read_ids, completion);
}

int executor_client_start(ExecutorClient *client, const char *executor, ExecutorCompletion completion) {
    return call_executor_method(client, executor, "Start", NULL, completion);
}

int executor_client_pause(ExecutorClient *client, const char *executor, ExecutorCompletion completion) {
    return call_executor_method(client, executor, "Pause", NULL, completion);
}

int executor_client_resume(ExecutorClient *client, const char *executor, ExecutorCompletion completion) {
    return call_executor_method(client, executor, "Resume", NULL, completion);
}

int executor_client_renew_workers(ExecutorClient *client, const char *executor,
                                  ExecutorCompletion completion) {
    return call_executor_method(client, executor, "RenewWorkers", NULL, completion);
}

int executor_client_prestart(ExecutorClient *client, const char *executor, ExecutorCompletion completion) {
    return call_executor_method(client, executor, "PrestartCoreThreads", read_count32, completion);
}

int executor_client_get_service(ExecutorClient *client, ExecutorCompletion completion) {
    Call call = call_begin_manager(&client->connection, PROPERTIES_INTERFACE, "GetAll");
    CALL_APPEND(&call, "s", MANAGER_INTERFACE);
    return client_send_call(client, &call, read_service, completion);
}

int executor_client_reload(ExecutorClient *client, ExecutorCompletion completion) {
    Call call = call_begin_manager(&client->connection, MANAGER_INTERFACE, "Reload");
    return client_send_call(client, &call, NULL, completion);
}
