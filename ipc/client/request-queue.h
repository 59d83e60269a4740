/* The method calls that await a reply, with flow control for a broker's limit on pending replies. */
#pragma once

#include "connection.h"
#include "request.h"

typedef struct RequestQueue {
    Connection *connection;
    struct RequestList sent;
    struct RequestList deferred[CALL_PRIORITY_COUNT]; /* not sent yet, because of the broker's limit */
    size_t n_sent[CALL_PRIORITY_COUNT], n_deferred;
    uint64_t next_sequence;
    Request *replied; /* see request_queue_take_replied() */
} RequestQueue;

void request_queue_init(RequestQueue *queue, Connection *connection);

/* Sends or defers `request`. Returns 0, or a negative errno with connection->error set and nothing sent. */
int request_queue_add(RequestQueue *queue, Request *request);
void request_queue_remove(RequestQueue *queue, Request *request);

/* Sends deferred requests up to the broker's limit, and completes those that cannot be sent. */
void request_queue_send_deferred(RequestQueue *queue);

/* Returns, once, the request whose reply the last sd_bus_process() stored in its `message`, or NULL. The
 * request is still in the queue. */
Request *request_queue_take_replied(RequestQueue *queue);

/* The oldest sent request, else the oldest deferred one, else NULL. */
Request *request_queue_get_oldest(RequestQueue *queue);

size_t request_queue_get_size(const RequestQueue *queue);
