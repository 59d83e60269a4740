/* The queue through which other threads pass events to the loop thread. Events are dispatched in the order of
 * posting, a bounded number per loop iteration, so an event that posts itself again does not starve clients.
 */
#pragma once

#include <bsd/sys/queue.h>
#include <systemd/sd-event.h>

typedef struct LoopEvent LoopEvent;
typedef struct LoopQueue LoopQueue;

/* Embedded in the object that it reports on, so that posting cannot fail. */
struct LoopEvent {
    STAILQ_ENTRY(LoopEvent) link;
    void (*dispatch)(LoopEvent *event);
};

typedef STAILQ_HEAD(LoopEventList, LoopEvent) LoopEventList;

/* The queue is never freed. Returns 0 or a negative errno. */
int loop_queue_new(sd_event *event, LoopQueue **ret);

/* Thread-safe. loop_queue_post_all() leaves `events` empty. */
void loop_queue_post(LoopQueue *loop_queue, LoopEvent *event);
void loop_queue_post_all(LoopQueue *loop_queue, LoopEventList *events);

/* Thread-safe. Delays the wakeup by up to 200 us, so that it also covers the events that follow `event`. */
void loop_queue_post_coalesced(LoopQueue *loop_queue, LoopEvent *event);
