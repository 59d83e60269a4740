#include "request.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/timer.h"
#include "bus/connection/dispatcher.h"
#include "bus/connection/server.h"
#include "tagged-replies.h"

/* `call` may hold descriptors and megabytes that no quota counts, so only the header fields that a reply
 * needs are kept. */
static int copy_header(sd_bus_message *call, const char *sender, sd_bus_message **ret) {
    _cleanup_message_ sd_bus_message *copy = NULL;
    uint64_t cookie = 0;
    int r = sd_bus_message_get_cookie(call, &cookie);
    if (r >= 0)
        r = sd_bus_message_new_method_call(sd_bus_message_get_bus(call), &copy, NULL,
                                           sd_bus_message_get_path(call), NULL,
                                           sd_bus_message_get_member(call));
    if (r >= 0 && sender)
        r = sd_bus_message_set_sender(copy, sender);
    if (r >= 0)
        r = sd_bus_message_set_expect_reply(copy, sd_bus_message_get_expect_reply(call) > 0);
    if (r >= 0)
        r = sd_bus_message_seal(copy, cookie, 0);
    if (r >= 0)
        *ret = TAKE_PTR(copy);
    return r;
}

int request_new_tagged(Peer *peer, uint64_t tag, size_t size, Request **ret, Error *error) {
    _cleanup_free_ Request *request = calloc(1, size);
    int r = request ? account_charge(peer->account, QUOTA_REPLIES, 1, error) : error_no_memory(error);
    if (r < 0)
        return r;

    request->peer = peer_ref(peer);
    request->number = tag;
    *ret = TAKE_PTR(request);
    return 0;
}

int request_new(sd_bus_message *call, size_t size, Request **ret, Error *error) {
    _cleanup_(peer_unrefp) Peer *peer = server_ref_sender(call);
    _cleanup_request_ Request *request = NULL;
    int r = peer ? request_new_tagged(peer, 0, size, &request, error) : error_no_memory(error);
    if (r >= 0)
        r = copy_header(call, peer->name, &request->call);
    if (r >= 0)
        *ret = TAKE_PTR(request);
    return r;
}

/* Releases everything except what a reply needs. */
static void release_resources(Request *request) {
    if (request->destroy)
        TAKE_PTR(request->destroy)(request);
    waiter_remove(&request->disconnect_waiter);
    waiter_remove(&request->waiter);
    timer_stop(&request->timer);
}

Request *request_free(Request *request) {
    if (!request)
        return NULL;
    release_resources(request);
    sd_bus_message_unref(request->call);
    account_release(request->peer->account, QUOTA_REPLIES, 1);
    peer_unref(request->peer);
    free(request);
    return NULL;
}

int request_make_result(int r, Request **request, Error *error, sd_bus_error *ret_error) {
    if (r >= 0) {
        *request = NULL;
        dispatcher_detach_call();
    }
    return method_make_result(r, error, ret_error);
}

int request_watch_caller(Request *request,
                         void (*on_disconnect)(Waiter *disconnect_waiter, const TaskOutcome *unused)) {
    return peer_add_disconnect_waiter(request->peer, &request->disconnect_waiter, on_disconnect);
}

static void on_caller_disconnected(Waiter *disconnect_waiter, const TaskOutcome *unused) {
    request_free(CONTAINER_OF(disconnect_waiter, Request, disconnect_waiter));
}

static int on_timeout(sd_event_source *source, uint64_t usec, void *userdata) {
    Request *request = userdata;
    request->waiter.wake(&request->waiter, NULL);
    return 0;
}

int request_wait(Request *request, Waiters *waiters, uint64_t usec,
                 void (*wake)(Waiter *, const TaskOutcome *)) {
    int r = request_watch_caller(request, on_caller_disconnected);
    if (r >= 0)
        r = timer_start(request->peer->manager->context.event, &request->timer, usec, on_timeout, request);
    if (r < 0)
        return r;
    request->waiter.wake = wake;
    waiter_add(waiters, &request->waiter);
    return 0;
}

bool request_has_timed_out(const Request *request) {
    return waiter_is_waiting(&request->waiter);
}

static void on_memory_retry(Waiter *waiter, const TaskOutcome *unused) {
    request_fail(CONTAINER_OF(waiter, Request, waiter), &(Error){ERROR_NO_MEMORY, "Out of memory."});
}

void request_fail(Request *request, const Error *error) {
    if (!request->call) {
        tagged_reply_send_error(request->peer, request->number, error);
        request_free(request);
        return;
    }

    _cleanup_message_ sd_bus_message *reply = NULL;
    const sd_bus_error failure = SD_BUS_ERROR_MAKE_CONST(error_get_bus_name(error->kind), error->message);
    int r = sd_bus_message_get_expect_reply(request->call) > 0
                ? sd_bus_message_new_method_error(request->call, &reply, &failure)
                : 0;
    if (reply)
        r = peer_send(request->peer, reply);
    if (r != -ENOMEM) {
        request_free(request);
        return;
    }

    /* The caller may have no timeout, so the error is sent again until that succeeds. */
    release_resources(request);
    retry_timer_schedule(request->peer->manager->context.retry_timer, &request->waiter, on_memory_retry);
}

void request_send(Request *request, sd_bus_message *reply, int r) {
    if (r >= 0 && sd_bus_message_get_expect_reply(request->call) > 0)
        r = peer_send(request->peer, reply);
    if (r >= 0) {
        request_free(request);
        return;
    }

    Error error;
    error_format(&error, r == -ENOMEM ? ERROR_NO_MEMORY : ERROR_FAILED, "Cannot send the reply: %s.",
                 strerror(-r));
    request_fail(request, &error);
}

void request_reply(Request *request, const char *types, ...) {
    _cleanup_message_ sd_bus_message *reply = NULL;
    int r = sd_bus_message_new_method_return(request->call, &reply);

    va_list arguments;
    va_start(arguments, types);
    if (r >= 0)
        r = sd_bus_message_appendv(reply, types, arguments);
    va_end(arguments);
    request_send(request, reply, r);
}

static void on_completed(void *request, const Error *error) {
    if (error)
        request_fail(request, error);
    else
        request_reply(request, "");
}

static void on_completed_with_number(void *request, const Error *error) {
    if (error)
        request_fail(request, error);
    else
        request_reply(request, "t", ((Request *)request)->number);
}

Completion request_get_completion(Request *request) {
    return (Completion){on_completed, request};
}

Completion request_get_number_completion(Request *request) {
    return (Completion){on_completed_with_number, request};
}
