/* The client object and its dispatch loop, on which the operations (submit.c, tasks.c, executors.c,
 * subscribe.c) are built.
 *
 * An operation builds a Call and passes it to client_send_call(), which adds its Request to the RequestQueue.
 * When the reply arrives, a ReplyReader (replies.h, records.h) decodes it, and the request is completed. */
#pragma once

#include "batch.h"
#include "call.h"
#include "connection.h"
#include "layout.h"
#include "request-queue.h"
#include "subscription.h"

struct ExecutorClient {
    Layout layout;
    Connection connection;
    RequestQueue requests;
    Batch batch;
    Subscription subscription;
    bool has_unreported_disconnect; /* executor_client_process() has yet to return -ECONNRESET for it */
};

/* Consumes `call`, even on failure. Sends it, and without completion.handler blocks until it is complete.
 * `read` may be NULL. Returns 0, or a negative errno with connection.error set. */
int client_send_call(ExecutorClient *client, Call *call, ReplyReader *read, ExecutorCompletion completion);

/* Closes the connection, and fails the requests in flight. */
void client_disconnect(ExecutorClient *client);

/* For a caller that reports the state of the connection itself. */
void client_clear_unreported_disconnect(ExecutorClient *client);
