#include "batch.h"

#include <search.h>
#include <string.h>

#include "task-options.h"

#define MESSAGE_CALLS_MAX 64

void batch_init(Batch *batch, Connection *connection) {
    *batch = (Batch){.connection = connection};
    TAILQ_INIT(&batch->pending);
    TAILQ_INIT(&batch->finished);
}

static int compare_tags(const void *left, const void *right) {
    const Request *a = left, *b = right;
    return COMPARE(a->sequence, b->sequence);
}

static void finish_request(Batch *batch, Request *request) {
    tdelete(request, &batch->pending_by_tag, compare_tags);
    TAILQ_REMOVE(&batch->pending, request, link);
    TAILQ_INSERT_TAIL(&batch->finished, request, link);
}

/* A call's cookie is that of its CallMany, or 0 until that is sent. */
static void fail_with_cookie(Batch *batch, uint64_t cookie, int number, const char *message) {
    for (Request *request = TAILQ_FIRST(&batch->pending), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (request->cookie == cookie) {
            request_fail(request, number, message);
            finish_request(batch, request);
        }
    }
}

/* A negative `result` is the error from building the message. */
static void send_or_fail(Batch *batch, int result) {
    _cleanup_message_ sd_bus_message *message = TAKE_PTR(batch->message);
    if (!message)
        return;

    Call call = {.connection = batch->connection, .message = message, .result = result};
    uint64_t cookie = 0;
    CALL_STEP(&call, sd_bus_message_close_container(message));
    call_append_call_options(&call, &batch->options);
    CALL_STEP(&call, sd_bus_send(batch->connection->bus, message, &cookie));
    if (call.result < 0) {
        int r = connection_fail_to_send(batch->connection, call.result);
        fail_with_cookie(batch, 0, r, batch->connection->error.message);
        return;
    }

    for (Request *request = TAILQ_LAST(&batch->pending, RequestList); request && request->cookie == 0;
         request = TAILQ_PREV(request, RequestList, link))
        request->cookie = cookie;
}

void batch_send(Batch *batch) {
    send_or_fail(batch, 0);
}

static bool can_append(const Batch *batch, const char *executor, const ExecutorTaskOptions *options) {
    return batch->message && strcmp(batch->connection->executor_name, executor ?: DEFAULT_EXECUTOR) == 0 &&
           strcmp(batch->connection->executor_path, sd_bus_message_get_path(batch->message)) == 0 &&
           options->priority == batch->options.priority &&
           options->timeout_usec == batch->options.timeout_usec &&
           options->block_usec == batch->options.block_usec;
}

static int begin_message(Batch *batch, const char *executor, const ExecutorTaskOptions *options) {
    Call call = call_begin_executor(batch->connection, executor, EXECUTOR_INTERFACE, "CallMany");
    CALL_STEP(&call, sd_bus_message_open_container(call.message, 'a', "(tay)"));
    if (call.result < 0)
        return call_abort(&call);

    request_free(call.request);
    batch->message = call.message;
    batch->options = *options;
    batch->n_unsent = 0;
    return 0;
}

static int append_request(sd_bus_message *message, uint64_t tag, const void *data, size_t size) {
    int r = sd_bus_message_open_container(message, 'r', "tay");
    if (r >= 0)
        r = sd_bus_message_append_basic(message, 't', &tag);
    if (r >= 0)
        r = sd_bus_message_append_array(message, 'y', data, size);
    return r < 0 ? r : sd_bus_message_close_container(message);
}

int batch_add_call(Batch *batch, const char *executor, ExecutorBytes data, const ExecutorTaskOptions *options,
                   ExecutorCompletion completion) {
    if (!can_append(batch, executor, options))
        batch_send(batch);
    int r = batch->message ? 0 : begin_message(batch, executor, options);
    if (r < 0)
        return r;

    Request *call = request_new();
    if (call)
        call->sequence = batch->next_sequence++;
    if (!call || !tsearch(call, &batch->pending_by_tag, compare_tags)) {
        request_free(call);
        return connection_fail(batch->connection, ENOMEM, "Out of memory.");
    }
    call->completion = completion;
    TAILQ_INSERT_TAIL(&batch->pending, call, link);
    batch->n_in_flight++;

    r = append_request(batch->message, call->sequence, data.data, data.size);
    if (r < 0 || ++batch->n_unsent == MESSAGE_CALLS_MAX)
        send_or_fail(batch, r);
    return 0;
}

static int read_answer(Batch *batch, sd_bus_message *message) {
    Request key;
    const char *error_name;
    ExecutorBytes bytes;
    int r = sd_bus_message_read(message, "ts", &key.sequence, &error_name);
    if (r >= 0)
        r = sd_bus_message_read_array(message, 'y', &bytes.data, &bytes.size);
    if (r < 0)
        return r;
    Request **found = tfind(&key, &batch->pending_by_tag, compare_tags);
    if (!found)
        return -EBADMSG;

    Request *request = *found;
    if (error_name[0]) {
        request_fail(request, error_number_from_bus_name(error_name),
                     request_copy(request, bytes.data, bytes.size) ?: error_name);
    } else {
        request->message = sd_bus_message_ref(message);
        request->reply.bytes = bytes;
    }
    finish_request(batch, request);
    return sd_bus_message_exit_container(message);
}

int batch_handle_message(Batch *batch, sd_bus_message *message) {
    const sd_bus_error *error = sd_bus_message_get_error(message);
    uint64_t cookie;
    if (error && sd_bus_message_get_reply_cookie(message, &cookie) >= 0)
        fail_with_cookie(batch, cookie, error_number_from_bus_name(error->name),
                         error->message ?: error->name);
    if (sd_bus_message_is_signal(message, MANAGER_INTERFACE, "Answered") <= 0)
        return 0;

    int r = sd_bus_message_enter_container(message, 'a', "(tsay)");
    while (r >= 0 && (r = sd_bus_message_enter_container(message, 'r', "tsay")) > 0)
        r = read_answer(batch, message);
    return r;
}

void batch_abort(Batch *batch) {
    batch->message = sd_bus_message_unref(batch->message);
    for (Request *request; (request = TAILQ_FIRST(&batch->pending)); finish_request(batch, request))
        request_fail(request, request->cookie ? -ECONNRESET : -ENOTCONN, CONNECTION_LOST);
}

Request *batch_pop_finished(Batch *batch) {
    Request *request = TAILQ_FIRST(&batch->finished);
    if (request) {
        TAILQ_REMOVE(&batch->finished, request, link);
        batch->n_in_flight--;
    }
    return request;
}
