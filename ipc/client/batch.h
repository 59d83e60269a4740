/* Batches calls to warm workers on the direct socket: one CallMany carries several requests, and Answered
 * signals carry the replies. Request.sequence is the tag that matches a reply to its request. */
#pragma once

#include "connection.h"
#include "request.h"

typedef struct Batch {
    Connection *connection;
    sd_bus_message *message;     /* the CallMany being filled, or NULL */
    ExecutorTaskOptions options; /* of `message` */
    size_t n_unsent;             /* the calls in `message` */
    size_t n_in_flight;          /* the calls in `pending` and `finished` */
    uint64_t next_sequence;
    struct RequestList pending, finished;
    void *pending_by_tag; /* for tsearch() */
} Batch;

void batch_init(Batch *batch, Connection *connection);

/* Returns 0, after which the call always reaches `finished`, or a negative errno with connection->error set.
 */
int batch_add_call(Batch *batch, const char *executor, ExecutorBytes data, const ExecutorTaskOptions *options,
                   ExecutorCompletion completion);

/* Sends `message`, if there is one. If that fails, its calls finish with the error. */
void batch_send(Batch *batch);

/* Processes a message that matched no request's slot. Calls no handler. Returns a negative errno if replies
 * may have been lost. */
int batch_handle_message(Batch *batch, sd_bus_message *message);

/* Finishes all pending calls: with -ECONNRESET if they were sent, else with -ENOTCONN. */
void batch_abort(Batch *batch);

/* Returns the oldest finished call, which the caller must complete or free, or NULL. */
Request *batch_pop_finished(Batch *batch);

/* Whether there is a call to send or to complete. */
static inline bool batch_has_work(const Batch *batch) {
    return batch->message || !TAILQ_EMPTY(&batch->finished);
}
