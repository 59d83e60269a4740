/* The operations that submit work to an executor. */
#include "client.h"
#include "replies.h"
#include "task-options.h"

#define BATCHED_IN_FLIGHT_MIN 8        /* with fewer calls in flight, batching would leave workers idle */
#define BATCHED_REQUEST_BYTES_MAX 4096 /* above this, the cost of a separate message is negligible */

/* Begins a Submit or Run call, and leaves its a{sv} of options open. */
static Call begin_command(ExecutorClient *client, const char *executor, const char *member, char *const *argv,
                          const ExecutorTaskOptions *options) {
    Call call = call_begin_executor(&client->connection, executor, EXECUTOR_INTERFACE, member);
    CALL_APPEND(&call, "as", 0);
    CALL_STEP(&call, sd_bus_message_open_container(call.message, 'a', "{sv}"));
    if (argv && argv[0])
        call_append_strv_option(&call, "Argv", "The command", argv);
    call_append_task_options(&call, options);
    if (options->n_inherited_fds > EXTRA_FDS_MAX)
        CALL_CHECK(&call,
                   connection_fail(&client->connection, ENOBUFS,
                                   "The command has %zu descriptors above 2; the limit is %u. Close those "
                                   "that it does not need.",
                                   options->n_inherited_fds, EXTRA_FDS_MAX));
    CALL_STEP(&call,
              local_command_new(client->connection.executor_path, argv, options, &call.request->command));
    return call;
}

static int close_options_and_send(ExecutorClient *client, Call *call, ReplyReader *read,
                                  ExecutorCompletion completion) {
    CALL_STEP(call, sd_bus_message_close_container(call->message));
    return client_send_call(client, call, read, completion);
}

int executor_client_submit(ExecutorClient *client, const char *executor, char *const *argv,
                           const ExecutorTaskOptions *options, ExecutorCompletion completion) {
    options = LAYOUT_IMPORT(&client->layout, LAYOUT_TASK_OPTIONS, options);
    Call call = begin_command(client, executor, "Submit", argv, options);
    return close_options_and_send(client, &call, read_id, completion);
}

int executor_client_run(ExecutorClient *client, const char *executor, char *const *argv,
                        const ExecutorTaskOptions *options, ExecutorCompletion completion) {
    options = LAYOUT_IMPORT(&client->layout, LAYOUT_TASK_OPTIONS, options);
    Call call = begin_command(client, executor, "Run", argv, options);
    call_append_descriptors(&call, options);
    return close_options_and_send(client, &call, read_run_outcome, completion);
}

int executor_client_retry_with(ExecutorClient *client, uint64_t id, const ExecutorTaskOptions *options,
                               ExecutorCompletion completion) {
    options = LAYOUT_IMPORT(&client->layout, LAYOUT_TASK_OPTIONS, options);
    Call call = call_begin_task(&client->connection, id, TASK_INTERFACE, "RetryWith");
    CALL_STEP(&call, sd_bus_message_open_container(call.message, 'a', "{sv}"));
    call_append_task_options(&call, options);
    call_append_descriptors(&call, options);
    return close_options_and_send(client, &call, read_id, completion);
}

int executor_client_submit_many(ExecutorClient *client, const char *executor, char *const *const *argvs,
                                size_t count, const ExecutorTaskOptions *options,
                                ExecutorCompletion completion) {
    options = LAYOUT_IMPORT(&client->layout, LAYOUT_TASK_OPTIONS, options);
    Call call = call_begin_executor(&client->connection, executor, EXECUTOR_INTERFACE, "SubmitMany");
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += 8 + strv_get_byte_size(argvs[i], 8);
    call_check_size(&call, "The batch", size, EXECUTOR_CLIENT_BATCH_BYTES);

    CALL_STEP(&call, sd_bus_message_open_container(call.message, 'a', "aay"));
    for (size_t i = 0; i < count; i++)
        call_append_strv(&call, argvs[i]);
    CALL_STEP(&call, sd_bus_message_close_container(call.message));
    CALL_STEP(&call, sd_bus_message_open_container(call.message, 'a', "{sv}"));
    call_append_task_options(&call, options);
    return close_options_and_send(client, &call, read_batch, completion);
}

int executor_client_call(ExecutorClient *client, const char *executor, const void *request, size_t size,
                         const ExecutorTaskOptions *options, ExecutorCompletion completion) {
    options = LAYOUT_IMPORT(&client->layout, LAYOUT_TASK_OPTIONS, options);
    Call call = call_begin_executor(&client->connection, executor, EXECUTOR_INTERFACE, "Call");
    call_check_size(&call, "The request", size, PAYLOAD_BYTES_MAX);
    CALL_STEP(&call, sd_bus_message_append_array(call.message, 'y', request, size));
    call_append_call_options(&call, options);
    return client_send_call(client, &call, read_bytes, completion);
}

int executor_client_call_batched(ExecutorClient *client, const char *executor, const void *request,
                                 size_t size, const ExecutorTaskOptions *options,
                                 ExecutorCompletion completion) {
    if (client->connection.owner || !completion.handler || size > BATCHED_REQUEST_BYTES_MAX ||
        executor_client_in_flight(client) < BATCHED_IN_FLIGHT_MIN)
        return executor_client_call(client, executor, request, size, options, completion);

    options = LAYOUT_IMPORT(&client->layout, LAYOUT_TASK_OPTIONS, options);
    return batch_add_call(&client->batch, executor, (ExecutorBytes){request, size}, options, completion);
}
