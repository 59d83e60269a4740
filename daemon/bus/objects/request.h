/* A method call whose reply is sent after its handler has returned. Every function that replies frees it. */
#pragma once

#include "bus/connection/peer.h"

typedef struct Request Request;
struct Request {
    Peer *peer;
    sd_bus_message *call;     /* a copy of the header, without the arguments */
    Waiter disconnect_waiter; /* in peer->disconnect_waiters */
    Waiter waiter;            /* in the list of the task or executor that it waits for */
    sd_event_source *timer;
    void (*destroy)(Request *request); /* optional: frees what the enclosing struct holds */
    uint64_t number;                   /* a task id, a count or a tag, depending on the method */
};

/* `size` is that of a struct that starts with a Request; the rest is zeroed. */
int request_new(sd_bus_message *call, size_t size, Request **ret, Error *error);

/* One request of a CallMany. It has no `call`, `number` is the tag, and its reply is a tagged reply. */
int request_new_tagged(Peer *peer, uint64_t tag, size_t size, Request **ret, Error *error);

Request *request_free(Request *request);
DEFINE_CLEANUP(Request *, request_free)
#define _cleanup_request_ _cleanup_(request_freep)

/* As method_make_result(). If `r` is 0 or more, the request stays pending and *request is set to NULL. */
int request_make_result(int r, Request **request, Error *error, sd_bus_error *ret_error);

/* Calls `on_disconnect` with `disconnect_waiter` if the caller disconnects. */
int request_watch_caller(Request *request, void (*on_disconnect)(Waiter *, const TaskOutcome *unused));

/* Adds `waiter` to `waiters`. After `usec`, `wake` is called with a NULL outcome, and request_has_timed_out()
 * is true. The request is freed if its caller disconnects. */
int request_wait(Request *request, Waiters *waiters, uint64_t usec,
                 void (*wake)(Waiter *, const TaskOutcome *));
bool request_has_timed_out(const Request *request);

void request_reply(Request *request, const char *types, ...);
void request_fail(Request *request, const Error *error);

/* Sends `reply`, or an error if `r`, the result of building it, is negative. */
void request_send(Request *request, sd_bus_message *reply, int r);

/* The first replies with no value, and the second with `number`. */
Completion request_get_completion(Request *request);
Completion request_get_number_completion(Request *request);
