/* The sd-bus callback only records which request has a reply; completion handlers run after sd_bus_process()
 * has returned. So a handler may make blocking calls, and a blocking call is an asynchronous one that
 * dispatches until it is complete. Calls have no timeout: many wait by design, and the daemon's exit fails
 * them all. */
#include "client.h"

#include <string.h>

#include "basic/clock.h"
#include "caller-runs.h"

/* Keeps a flood of messages from starving the caller's other descriptors. */
#define DISPATCH_COUNT_MAX 256

int executor_client_new_sized(const ExecutorClientOptions *options, ExecutorClient **ret,
                              const size_t *layout) {
    ExecutorClient *client = calloc(1, sizeof(*client));
    if (!client)
        return -ENOMEM;
    client->layout = layout_from_sizes(layout);
    options = LAYOUT_IMPORT(&client->layout, LAYOUT_CLIENT_OPTIONS, options);
    request_queue_init(&client->requests, &client->connection);
    batch_init(&client->batch, &client->connection);
    if (connection_init(&client->connection, options) < 0) {
        executor_client_free(client);
        return -ENOMEM;
    }
    *ret = client;
    return 0;
}

ExecutorClient *executor_client_free(ExecutorClient *client) {
    if (!client)
        return NULL;
    for (Request *request; (request = request_queue_get_oldest(&client->requests));) {
        request_queue_remove(&client->requests, request);
        request_free(request);
    }
    batch_abort(&client->batch);
    for (Request *request; (request = batch_pop_finished(&client->batch));)
        request_free(request);
    connection_clear(&client->connection);
    subscription_clear(&client->subscription);
    free(client);
    return NULL;
}

const char *executor_client_error(const ExecutorClient *client) {
    return client->connection.error.message;
}

void client_disconnect(ExecutorClient *client) {
    client->has_unreported_disconnect = client->has_unreported_disconnect || client->connection.bus;
    connection_close(&client->connection);

    batch_abort(&client->batch);
    for (Request *request; (request = batch_pop_finished(&client->batch));)
        request_complete(request);
    for (Request *request; (request = request_queue_get_oldest(&client->requests));) {
        request_fail(request, request->slot ? -ECONNRESET : -ENOTCONN, CONNECTION_LOST);
        request_queue_remove(&client->requests, request);
        request_complete(request);
    }
}

static void handle_reply(ExecutorClient *client, Request *request) {
    const sd_bus_error *error = sd_bus_message_get_error(request->message);
    if (error && bus_error_is_disconnect(error)) {
        client_disconnect(client);
        return;
    }

    request_queue_remove(&client->requests, request);
    request_queue_send_deferred(&client->requests);
    request_read_reply(request);
    if (request->reply.error == -EREMOTE && request->command && !client->connection.host &&
        local_command_can_run(request->command))
        caller_runs_execute(request->command, &client->connection, request);
    else if (request->reply.error == -EREMOTE)
        request_fail(request, -EAGAIN,
                     "The executor is full, and its task cannot run here. Try again later.");
    request_complete(request);
}

static void handle_admitted(ExecutorClient *client, sd_bus_message *message) {
    uint64_t id, cookie;
    if (sd_bus_message_read(message, "tt", &id, &cookie) <= 0)
        return;

    Request *request;
    TAILQ_FOREACH_REVERSE(request, &client->requests.sent, RequestList, link)
        if (request->cookie == cookie && request->command) {
            request->reply.id = id;
            local_command_notify_admitted(request->command, id);
            return;
        }
}

static bool is_from_sender(sd_bus_message *message, const char *sender) {
    return strcmp(sd_bus_message_get_sender(message) ?: "", sender) == 0;
}

static bool is_daemon_exit_signal(ExecutorClient *client, sd_bus_message *message) {
    const char *name, *old_owner;
    return client->connection.owner && is_from_sender(message, "org.freedesktop.DBus") &&
           sd_bus_message_is_signal(message, "org.freedesktop.DBus", "NameOwnerChanged") &&
           sd_bus_message_read(message, "ss", &name, &old_owner) > 0 &&
           strcmp(name, client->connection.owner) == 0 && strcmp(old_owner, client->connection.owner) == 0;
}

static void handle_signal(ExecutorClient *client, sd_bus_message *message) {
    if (is_daemon_exit_signal(client, message))
        client_disconnect(client);
    else if (client->connection.owner && !is_from_sender(message, client->connection.owner))
        return;
    else if (sd_bus_message_is_signal(message, EXECUTOR_INTERFACE, "Admitted"))
        handle_admitted(client, message);
    else if (sd_bus_message_is_signal(message, MANAGER_INTERFACE, "TaskFinished"))
        subscription_handle_signal(&client->subscription, message);
}

/* Handles one message, or one batched call. Returns whether there may be more. */
static bool dispatch_one(ExecutorClient *client) {
    /* Complete all finished calls before sending, so that the calls that their handlers make share a
     * message. */
    if (TAILQ_EMPTY(&client->batch.finished))
        batch_send(&client->batch);
    Request *finished = batch_pop_finished(&client->batch);
    if (finished) {
        request_complete(finished);
        return true;
    }

    _cleanup_message_ sd_bus_message *unmatched = NULL;
    int r = sd_bus_process(client->connection.bus, &unmatched);
    Request *replied = request_queue_take_replied(&client->requests);
    if (replied)
        handle_reply(client, replied);
    else if (r < 0 ||
             (unmatched && !client->connection.owner &&
              batch_handle_message(&client->batch, unmatched) < 0) ||
             sd_bus_is_open(client->connection.bus) <= 0)
        client_disconnect(client);
    else if (unmatched)
        handle_signal(client, unmatched);
    return r != 0;
}

static void dispatch_or_wait(ExecutorClient *client) {
    if (dispatch_one(client) || !client->connection.bus)
        return;
    int r = sd_bus_wait(client->connection.bus, USEC_INFINITY);
    if (r < 0 && r != -EINTR)
        client_disconnect(client);
}

void client_clear_unreported_disconnect(ExecutorClient *client) {
    client->has_unreported_disconnect = false;
}

static int report_connection_state(ExecutorClient *client) {
    client_clear_unreported_disconnect(client);
    return client->connection.bus ? 0 : connection_fail(&client->connection, ECONNRESET, CONNECTION_LOST);
}

int executor_client_process(ExecutorClient *client) {
    for (unsigned i = 0; client->connection.bus && i < DISPATCH_COUNT_MAX; i++)
        if (!dispatch_one(client))
            break;
    return report_connection_state(client);
}

int executor_client_drain(ExecutorClient *client, size_t limit) {
    while (client->connection.bus && executor_client_in_flight(client) > limit)
        dispatch_or_wait(client);
    return report_connection_state(client);
}

size_t executor_client_in_flight(const ExecutorClient *client) {
    return request_queue_get_size(&client->requests) + client->batch.n_in_flight;
}

int executor_client_get_fd(ExecutorClient *client) {
    return client->connection.bus ? sd_bus_get_fd(client->connection.bus) : -ENOTCONN;
}

short executor_client_get_events(ExecutorClient *client) {
    int events = client->connection.bus ? sd_bus_get_events(client->connection.bus) : 0;
    return (short)(events > 0 ? events : 0);
}

int executor_client_get_timeout(ExecutorClient *client) {
    if (batch_has_work(&client->batch) || (client->has_unreported_disconnect && !client->connection.bus))
        return 0;

    /* As calls have no timeout, sd-bus asks for one only when it has work to do now. */
    uint64_t deadline;
    return client->connection.bus && sd_bus_get_timeout(client->connection.bus, &deadline) >= 0 &&
                   deadline != USEC_INFINITY
               ? 0
               : -1;
}

static int await_request(ExecutorClient *client, Request *request) {
    while (!request->is_complete && client->connection.bus)
        dispatch_or_wait(client);

    int r = request->reply.error;
    if (r < 0)
        r = connection_fail(&client->connection, -r, "%s", request->reply.message);
    if (r < 0 || !request->completion.ret)
        request_free(request);
    else
        *request->completion.ret = &request->reply;
    return r;
}

int client_send_call(ExecutorClient *client, Call *call, ReplyReader *read, ExecutorCompletion completion) {
    if (call->result < 0)
        return call_abort(call);

    Request *request = call->request;
    request->message = call->message;
    request->read = read;
    request->layout = &client->layout;
    request->completion = completion;

    /* Calls reach the service in the order in which they were made. */
    batch_send(&client->batch);
    int r = request_queue_add(&client->requests, request);
    if (r < 0) {
        request_free(request);
        return r;
    }
    return completion.handler ? 0 : await_request(client, request);
}
