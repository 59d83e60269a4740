#include "call-methods.h"

#include <errno.h>
#include <string.h>

#include "basic/text.h"
#include "bus/connection/direct-peer.h"
#include "bus/connection/dispatcher.h"
#include "bus/connection/server.h"
#include "pending-submit.h"
#include "tagged-replies.h"
#include "task-options.h"
#include "wire/wire.h"

static void fail_call(Request *request, const TaskOutcome *outcome) {
    ErrorKind kind = outcome->cause == CAUSE_POLICY                                     ? ERROR_REJECTED
                     : outcome->cause == CAUSE_SHUTDOWN || outcome->cause == CAUSE_STOP ? ERROR_SHUT_DOWN
                                                                                        : ERROR_WORKER_FAILED;
    Error error;
    error_format(&error, kind, "%s", outcome->error ?: "The worker failed.");
    request_fail(request, &error);
}

/* Returns true if the worker's reply is to be sent. Otherwise it sends an error, which frees `request`. */
static bool prepare_reply(Request *request, const TaskOutcome *outcome) {
    Error error;
    if (outcome->state != TASK_SUCCEEDED)
        fail_call(request, outcome);
    else if (request->call &&
             peer_announce_cost(request->peer, (MessageCost){outcome->reply->size}, &error) < 0)
        request_fail(request, &error);
    else
        return true;
    return false;
}

static void on_call_finished(Waiter *waiter, const TaskOutcome *outcome) {
    Request *request = CONTAINER_OF(waiter, Request, waiter);
    if (!prepare_reply(request, outcome))
        return;
    _cleanup_message_ sd_bus_message *reply = NULL;
    int r = sd_bus_message_new_method_return(request->call, &reply);
    if (r >= 0)
        r = sd_bus_message_append_array(reply, 'y', outcome->reply->data, outcome->reply->size);
    request_send(request, reply, r);
}

static void on_text_call_finished(Waiter *waiter, const TaskOutcome *outcome) {
    Request *request = CONTAINER_OF(waiter, Request, waiter);
    if (!prepare_reply(request, outcome))
        return;
    if (text_is_bus_string(outcome->reply->data, outcome->reply->size))
        request_reply(request, "s", outcome->reply->data);
    else
        fail_call(request,
                  &(TaskOutcome){.error = "The worker's reply is not UTF-8 text; use Call for bytes."});
}

static void on_tagged_call_finished(Waiter *waiter, const TaskOutcome *outcome) {
    Request *request = CONTAINER_OF(waiter, Request, waiter);
    if (!prepare_reply(request, outcome))
        return;
    tagged_reply_send_result(request->peer, request->number, outcome->reply);
    request_free(request);
}

static void await_call(Admission *admission, void (*on_finished)(Waiter *, const TaskOutcome *)) {
    if (!pending_submit_fail_if_rejected(admission))
        pending_submit_await_task(pending_submit_from(admission), admission->result.call, on_finished);
}

static void on_call_admitted(Admission *admission) {
    await_call(admission, on_call_finished);
}

static void on_text_call_admitted(Admission *admission) {
    await_call(admission, on_text_call_finished);
}

static void on_tagged_call_admitted(Admission *admission) {
    await_call(admission, on_tagged_call_finished);
}

static int set_request(Submission *submission, const void *data, size_t size, Error *error) {
    if (size > PAYLOAD_BYTES_MAX)
        return error_set(error, ERROR_LIMITS_EXCEEDED, "The request has %zu bytes; the limit is %u.", size,
                         PAYLOAD_BYTES_MAX);
    int r = buffer_append(&submission->spec.input, data, size);
    return r < 0 ? r : commands_end_command(&submission->commands);
}

static int read_request(sd_bus_message *call, Submission *submission, Error *error) {
    const void *data;
    size_t size;
    int r = sd_bus_message_read_array(call, 'y', &data, &size);
    if (r >= 0)
        r = set_request(submission, data, size, error);
    return r < 0 ? r : read_task_options(call, submission, error);
}

static int read_text_request(sd_bus_message *call, Submission *submission, Error *error) {
    const char *text;
    int r = sd_bus_message_read_basic(call, 's', &text);
    return r < 0 ? r : set_request(submission, text, strlen(text), error);
}

int method_call(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return pending_submit_handle_call(call, pool, SUBMISSION_CALL, read_request, on_call_admitted, ret_error);
}

int method_call_text(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return pending_submit_handle_call(call, pool, SUBMISSION_CALL, read_text_request, on_text_call_admitted,
                                      ret_error);
}

/* `data` is borrowed from the message. */
typedef struct TaggedRequest {
    uint64_t tag;
    const void *data;
    size_t size;
} TaggedRequest;

/* Returns the number of requests, or a negative errno. */
static int read_tagged_requests(sd_bus_message *call, TaggedRequest ret[static BATCH_CALLS_MAX],
                                Error *error) {
    size_t count = 0;
    int r = sd_bus_message_enter_container(call, 'a', "(tay)");
    while (r >= 0 && (r = sd_bus_message_enter_container(call, 'r', "tay")) > 0) {
        if (count == BATCH_CALLS_MAX)
            return error_set(error, ERROR_LIMITS_EXCEEDED, "CallMany takes at most %u requests at a time.",
                             BATCH_CALLS_MAX);
        TaggedRequest *request = &ret[count++];
        r = sd_bus_message_read_basic(call, 't', &request->tag);
        if (r >= 0)
            r = sd_bus_message_read_array(call, 'y', &request->data, &request->size);
        if (r >= 0)
            r = sd_bus_message_exit_container(call);
    }
    if (r >= 0)
        r = sd_bus_message_exit_container(call);
    return r < 0 ? r : (int)count;
}

static void start_tagged_call(Peer *peer, Pool *pool, const TaggedRequest *tagged,
                              const Submission *options) {
    _cleanup_request_ Request *request = NULL;
    Error error;
    error.kind = ERROR_NONE;
    int r = request_new_tagged(peer, tagged->tag, sizeof(PendingSubmit), &request, &error);
    if (r >= 0) {
        Submission *submission = pending_submit_init(request, SUBMISSION_CALL, on_tagged_call_admitted);
        submission->spec.priority = options->spec.priority;
        submission->spec.timeout_usec = options->spec.timeout_usec;
        submission->block_usec = options->block_usec;
        r = set_request(submission, tagged->data, tagged->size, &error);
    }
    if (r >= 0)
        r = pending_submit_start((PendingSubmit *)request, pool, &error);
    if (wire_convert_result(r, &error) < 0)
        tagged_reply_send_error(peer, tagged->tag, &error);
    else
        request = NULL;
}

static int start_calls(sd_bus_message *call, Pool *pool, Error *error) {
    _cleanup_(peer_unrefp) Peer *peer = server_ref_sender(call);
    if (!peer)
        return -ENOMEM;
    if (peer->name)
        return error_set(
            error, ERROR_INVALID_ARGS,
            "A bus may drop the signals that answer CallMany; connect to DirectAddress, or use Call.");

    TaggedRequest requests[BATCH_CALLS_MAX];
    int count = read_tagged_requests(call, requests, error);
    if (count < 0)
        return count;

    /* The options of a call are all numbers, so `options` needs no submission_clear(). */
    Submission options;
    submission_init(&options, SUBMISSION_CALL, peer->account);
    int r = read_task_options(call, &options, error);

    /* The method reply is sent first, so that an error always means that no request has started. */
    if (r >= 0)
        r = sd_bus_reply_method_return(call, "");
    if (r < 0)
        return r;
    dispatcher_detach_call();
    direct_peer_count_requests(peer, (unsigned)count);
    for (int i = 0; i < count; i++)
        start_tagged_call(peer, pool, &requests[i], &options);
    return 0;
}

int method_call_many(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    Error error = {};
    return method_make_result(start_calls(call, pool, &error), &error, ret_error);
}
