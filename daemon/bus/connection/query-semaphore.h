/* Limits the calls that read many tasks: one at a time for each peer, and a few in total. So few result pages
 * are in memory at once, none is built for a peer that does not read, and one peer cannot starve the others.
 */
#pragma once

#include <bsd/sys/queue.h>
#include <stdbool.h>

typedef struct QueryPermit QueryPermit;
struct QueryPermit {
    STAILQ_ENTRY(QueryPermit) link;
    void (*on_granted)(QueryPermit *permit);
};

typedef struct QuerySemaphore {
    STAILQ_HEAD(, QueryQueue) ready_queues;
    unsigned granted_count;
    bool is_granting;
} QuerySemaphore;

/* The permits that one peer has requested. */
typedef struct QueryQueue QueryQueue;
struct QueryQueue {
    QuerySemaphore *semaphore;
    bool (*is_blocked)(QueryQueue *queue);
    STAILQ_HEAD(, QueryPermit) requested;
    STAILQ_ENTRY(QueryQueue) link;
    bool is_active; /* it is in `ready_queues`, or holds a permit */
};

void query_semaphore_init(QuerySemaphore *semaphore);
void query_queue_init(QueryQueue *queue, QuerySemaphore *semaphore, bool (*is_blocked)(QueryQueue *queue));

/* `permit` may be granted within this call. Once it is, call query_queue_release_permit(). */
void query_queue_request_permit(QueryQueue *queue, QueryPermit *permit);
void query_queue_release_permit(QueryQueue *queue);

/* Call it when `is_blocked` may have become false. */
void query_queue_resume(QueryQueue *queue);
