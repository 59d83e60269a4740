/* The operations on one task, and on those that match a filter. */
#include "client.h"

#include "contract/task-state.h"
#include "records.h"
#include "replies.h"
#include "task-options.h"
#include "wire/wire.h"

int executor_client_get_task(ExecutorClient *client, uint64_t id, ExecutorCompletion completion) {
    Call call = call_begin_task(&client->connection, id, PROPERTIES_INTERFACE, "GetAll");
    CALL_APPEND(&call, "s", TASK_INTERFACE);
    return client_send_call(client, &call, read_task, completion);
}

int executor_client_wait(ExecutorClient *client, uint64_t id, uint64_t usec, ExecutorCompletion completion) {
    Call call = call_begin_task(&client->connection, id, TASK_INTERFACE, "Wait");
    CALL_APPEND(&call, "t", usec);
    return client_send_call(client, &call, read_outcome, completion);
}

int executor_client_kill(ExecutorClient *client, uint64_t id, int signal, ExecutorCompletion completion) {
    Call call = call_begin_task(&client->connection, id, TASK_INTERFACE, "Kill");
    CALL_APPEND(&call, "i", signal);
    return client_send_call(client, &call, NULL, completion);
}

int executor_client_set_priority(ExecutorClient *client, uint64_t id, int32_t priority,
                                 ExecutorCompletion completion) {
    Call call = call_begin_task(&client->connection, id, TASK_INTERFACE, "SetPriority");
    CALL_APPEND(&call, "i", priority);
    return client_send_call(client, &call, NULL, completion);
}

static int call_task_method(ExecutorClient *client, uint64_t id, const char *member, ReplyReader *read,
                            ExecutorCompletion completion) {
    Call call = call_begin_task(&client->connection, id, TASK_INTERFACE, member);
    call_check_descriptors(&call, read == read_fd);
    return client_send_call(client, &call, read, completion);
}

int executor_client_cancel(ExecutorClient *client, uint64_t id, ExecutorCompletion completion) {
    return call_task_method(client, id, "Cancel", NULL, completion);
}

int executor_client_hold(ExecutorClient *client, uint64_t id, ExecutorCompletion completion) {
    return call_task_method(client, id, "Hold", NULL, completion);
}

int executor_client_release(ExecutorClient *client, uint64_t id, ExecutorCompletion completion) {
    return call_task_method(client, id, "Release", NULL, completion);
}

int executor_client_edit(ExecutorClient *client, uint64_t id, char *const *argv,
                         const ExecutorTaskOptions *options, ExecutorCompletion completion) {
    options = LAYOUT_IMPORT(&client->layout, LAYOUT_TASK_OPTIONS, options);
    Call call = call_begin_task(&client->connection, id, TASK_INTERFACE, "Edit");
    CALL_STEP(&call, sd_bus_message_open_container(call.message, 'a', "{sv}"));
    if (argv)
        call_append_strv_option(&call, "Argv", "The command", argv);
    call_append_task_options(&call, options);
    CALL_STEP(&call, sd_bus_message_close_container(call.message));
    return client_send_call(client, &call, NULL, completion);
}

int executor_client_retry(ExecutorClient *client, uint64_t id, ExecutorCompletion completion) {
    return call_task_method(client, id, "Retry", read_id, completion);
}

int executor_client_open_output(ExecutorClient *client, uint64_t id, ExecutorCompletion completion) {
    return call_task_method(client, id, "OpenOutput", read_fd, completion);
}

int executor_client_open_error_output(ExecutorClient *client, uint64_t id, ExecutorCompletion completion) {
    return call_task_method(client, id, "OpenErrorOutput", read_fd, completion);
}

static void append_conditions(Call *call, const ExecutorTaskFilter *filter) {
    if (filter->states != 0)
        call_append_states_entry(call, filter->states);
    call_check_text(call, "label", filter->label);
    if (filter->label)
        CALL_APPEND(call, "{sv}", "Label", "s", filter->label);
    if (filter->ids.values)
        call_append_array_entry(call, "Ids", "at", filter->ids.values, filter->ids.count * sizeof(uint64_t));
    if (filter->retried != EXECUTOR_RETRIED_ANY)
        CALL_APPEND(call, "{sv}", "Retried", "b", filter->retried == EXECUTOR_RETRIED_YES);
    if (filter->after_id != 0)
        CALL_APPEND(call, "{sv}", "AfterId", "t", filter->after_id);
    if (filter->before_id != 0)
        CALL_APPEND(call, "{sv}", "BeforeId", "t", filter->before_id);
    if (filter->by_finish)
        CALL_APPEND(call, "{sv}", "FinishedAfter", "t", filter->finished_after);
}

static void append_paging(Call *call, const ExecutorTaskFilter *filter) {
    if (filter->limit != 0)
        CALL_APPEND(call, "{sv}", "Limit", "u", filter->limit);
    if (filter->reverse)
        CALL_APPEND(call, "{sv}", "Reverse", "b", true);
    if (filter->with_output)
        CALL_APPEND(call, "{sv}", "WithOutput", "b", true);
}

static int call_filter_method(ExecutorClient *client, const ExecutorTaskFilter *filter, const char *member,
                              ReplyReader *read, ExecutorCompletion completion) {
    filter = LAYOUT_IMPORT(&client->layout, LAYOUT_TASK_FILTER, filter);
    Call call = filter->executor
                    ? call_begin_executor(&client->connection, filter->executor, EXECUTOR_INTERFACE, member)
                    : call_begin_manager(&client->connection, MANAGER_INTERFACE, member);
    CALL_STEP(&call, sd_bus_message_open_container(call.message, 'a', "{sv}"));
    append_conditions(&call, filter);
    if (read == read_tasks)
        append_paging(&call, filter);
    CALL_STEP(&call, sd_bus_message_close_container(call.message));
    return client_send_call(client, &call, read, completion);
}

int executor_client_list_tasks(ExecutorClient *client, const ExecutorTaskFilter *filter,
                               ExecutorCompletion completion) {
    return call_filter_method(client, filter, "ListTasks", read_tasks, completion);
}

int executor_client_count_tasks(ExecutorClient *client, const ExecutorTaskFilter *filter,
                                ExecutorCompletion completion) {
    return call_filter_method(client, filter, "CountTasks", read_counts, completion);
}

int executor_client_count_deleted_tasks(ExecutorClient *client, const ExecutorTaskFilter *filter,
                                        ExecutorCompletion completion) {
    filter = LAYOUT_IMPORT(&client->layout, LAYOUT_TASK_FILTER, filter);
    Call call = call_begin_manager(&client->connection, MANAGER_INTERFACE, "CountDeletedTasks");
    CALL_STEP(&call, sd_bus_message_open_container(call.message, 'a', "{sv}"));
    append_conditions(&call, filter);
    if (filter->executor) {
        CALL_CHECK(&call, executor_name_check(filter->executor, &client->connection.error));
        CALL_APPEND(&call, "{sv}", "Executor", "s", filter->executor);
    }
    CALL_STEP(&call, sd_bus_message_close_container(call.message));
    return client_send_call(client, &call, read_counts, completion);
}

int executor_client_cancel_tasks(ExecutorClient *client, const ExecutorTaskFilter *filter,
                                 ExecutorCompletion completion) {
    return call_filter_method(client, filter, "CancelTasks", read_count, completion);
}

int executor_client_hold_tasks(ExecutorClient *client, const ExecutorTaskFilter *filter,
                               ExecutorCompletion completion) {
    return call_filter_method(client, filter, "HoldTasks", read_count, completion);
}

int executor_client_release_tasks(ExecutorClient *client, const ExecutorTaskFilter *filter,
                                  ExecutorCompletion completion) {
    return call_filter_method(client, filter, "ReleaseTasks", read_count, completion);
}

int executor_client_clean(ExecutorClient *client, const ExecutorTaskFilter *filter,
                          ExecutorCompletion completion) {
    return call_filter_method(client, filter, "Clean", read_count, completion);
}
