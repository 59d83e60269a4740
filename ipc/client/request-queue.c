#include "request-queue.h"

#include <string.h>

#include "basic/clock.h"

/* The system bus rejects a connection's 129th pending call, so on a broker further calls are deferred. Each
 * entry limits the sent calls of that priority and all lower ones together. So long-running calls leave
 * capacity for those that can terminate them, and a call overtakes only deferred ones of a lower priority. */
static const size_t pending_limits[CALL_PRIORITY_COUNT] = {
    [CALL_PRIORITY_TERMINATE] = 120, [CALL_PRIORITY_NORMAL] = 112, [CALL_PRIORITY_WAIT] = 104};

void request_queue_init(RequestQueue *queue, Connection *connection) {
    *queue = (RequestQueue){.connection = connection};
    TAILQ_INIT(&queue->sent);
    for (CallPriority priority = 0; priority < CALL_PRIORITY_COUNT; priority++)
        TAILQ_INIT(&queue->deferred[priority]);
}

void request_queue_remove(RequestQueue *queue, Request *request) {
    if (request->slot) {
        TAILQ_REMOVE(&queue->sent, request, link);
        queue->n_sent[request->priority]--;
        request->slot = sd_bus_slot_unref(request->slot);
    } else {
        TAILQ_REMOVE(&queue->deferred[request->priority], request, link);
        queue->n_deferred--;
    }
}

/* The deferred request with the lowest `sequence` among the `priority_count` highest priorities, or NULL. */
static Request *get_oldest_deferred(RequestQueue *queue, CallPriority priority_count) {
    Request *oldest = NULL;
    for (CallPriority priority = 0; priority < priority_count; priority++) {
        Request *first = TAILQ_FIRST(&queue->deferred[priority]);
        if (first && (!oldest || first->sequence < oldest->sequence))
            oldest = first;
    }
    return oldest;
}

Request *request_queue_get_oldest(RequestQueue *queue) {
    return TAILQ_FIRST(&queue->sent) ?: get_oldest_deferred(queue, CALL_PRIORITY_COUNT);
}

static int on_reply(sd_bus_message *message, void *userdata, sd_bus_error *error) {
    Request *request = userdata;
    request->message = sd_bus_message_ref(message);
    request->queue->replied = request;
    return 1;
}

static int send_request(RequestQueue *queue, Request *request) {
    int r = sd_bus_call_async(queue->connection->bus, &request->slot, request->message, on_reply, request,
                              USEC_INFINITY);
    if (r < 0)
        return connection_fail_to_send(queue->connection, r);

    sd_bus_message_get_cookie(request->message, &request->cookie);
    request->message = sd_bus_message_unref(request->message);
    TAILQ_INSERT_TAIL(&queue->sent, request, link);
    queue->n_sent[request->priority]++;
    return 0;
}

static size_t count_sent_from(const RequestQueue *queue, CallPriority priority) {
    size_t count = 0;
    for (; priority < CALL_PRIORITY_COUNT; priority++)
        count += queue->n_sent[priority];
    return count;
}

/* The number of priorities, from the highest, that are below their limits. */
static CallPriority count_sendable_priorities(const RequestQueue *queue) {
    CallPriority priority = 0;
    while (priority < CALL_PRIORITY_COUNT && count_sent_from(queue, priority) < pending_limits[priority])
        priority++;
    return priority;
}

void request_queue_send_deferred(RequestQueue *queue) {
    for (Request *request;
         queue->n_deferred > 0 && (request = get_oldest_deferred(queue, count_sendable_priorities(queue)));) {
        request_queue_remove(queue, request);
        int r = send_request(queue, request);
        if (r < 0) {
            request_fail(request, r, queue->connection->error.message);
            request_complete(request);
        }
    }
}

static CallPriority get_call_priority(sd_bus_message *call) {
    const char *member = sd_bus_message_get_member(call);
    if (strcmp(member, "Cancel") == 0 || strcmp(member, "CancelPart") == 0 || strcmp(member, "Kill") == 0)
        return CALL_PRIORITY_TERMINATE;
    bool is_wait = strcmp(member, "Wait") == 0 || strncmp(member, "Await", strlen("Await")) == 0;
    return is_wait ? CALL_PRIORITY_WAIT : CALL_PRIORITY_NORMAL;
}

int request_queue_add(RequestQueue *queue, Request *request) {
    bool is_on_broker = queue->connection->owner != NULL;
    request->queue = queue;
    request->priority = is_on_broker ? get_call_priority(request->message) : CALL_PRIORITY_NORMAL;
    if (!is_on_broker || (request->priority < count_sendable_priorities(queue) &&
                          !get_oldest_deferred(queue, request->priority + 1)))
        return send_request(queue, request);

    request->sequence = queue->next_sequence++;
    TAILQ_INSERT_TAIL(&queue->deferred[request->priority], request, link);
    queue->n_deferred++;
    return 0;
}

Request *request_queue_take_replied(RequestQueue *queue) {
    return TAKE_PTR(queue->replied);
}

size_t request_queue_get_size(const RequestQueue *queue) {
    return count_sent_from(queue, 0) + queue->n_deferred;
}
