#include "query-semaphore.h"

#include "basic/cleanup.h"

#define PERMITS_MAX 8

void query_semaphore_init(QuerySemaphore *semaphore) {
    *semaphore = (QuerySemaphore){};
    STAILQ_INIT(&semaphore->ready_queues);
}

void query_queue_init(QueryQueue *queue, QuerySemaphore *semaphore, bool (*is_blocked)(QueryQueue *queue)) {
    *queue = (QueryQueue){.semaphore = semaphore, .is_blocked = is_blocked};
    STAILQ_INIT(&queue->requested);
}

static void grant_permits(QuerySemaphore *semaphore) {
    /* An on_granted() that releases its permit at once re-enters this function. */
    if (TAKE(semaphore->is_granting, true))
        return;
    for (QueryQueue *queue;
         semaphore->granted_count < PERMITS_MAX && (queue = STAILQ_FIRST(&semaphore->ready_queues));) {
        QueryPermit *permit = STAILQ_FIRST(&queue->requested);
        STAILQ_REMOVE_HEAD(&semaphore->ready_queues, link);
        STAILQ_REMOVE_HEAD(&queue->requested, link);
        semaphore->granted_count++;
        permit->on_granted(permit);
    }
    semaphore->is_granting = false;
}

void query_queue_resume(QueryQueue *queue) {
    if (!queue->is_active && !STAILQ_EMPTY(&queue->requested) && !queue->is_blocked(queue)) {
        queue->is_active = true;
        STAILQ_INSERT_TAIL(&queue->semaphore->ready_queues, queue, link);
    }
    grant_permits(queue->semaphore);
}

void query_queue_request_permit(QueryQueue *queue, QueryPermit *permit) {
    STAILQ_INSERT_TAIL(&queue->requested, permit, link);
    query_queue_resume(queue);
}

void query_queue_release_permit(QueryQueue *queue) {
    queue->is_active = false;
    queue->semaphore->granted_count--;
    query_queue_resume(queue);
}
