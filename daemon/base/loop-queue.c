#include "loop-queue.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "basic/cleanup.h"

#define EVENTS_PER_ITERATION 512
#define COALESCE_NSEC 200000

struct LoopQueue {
    int wakeup_fd, timer_fd;
    LoopEventList pending; /* loop thread only */

    pthread_mutex_t lock; /* guards the fields below */
    LoopEventList posted;
    bool is_signalled, is_timer_armed;
};

void loop_queue_post_all(LoopQueue *loop_queue, LoopEventList *events) {
    pthread_mutex_lock(&loop_queue->lock);
    STAILQ_CONCAT(&loop_queue->posted, events);
    bool was_signalled = TAKE(loop_queue->is_signalled, true);
    pthread_mutex_unlock(&loop_queue->lock);
    if (!was_signalled)
        eventfd_write(loop_queue->wakeup_fd, 1);
}

void loop_queue_post(LoopQueue *loop_queue, LoopEvent *event) {
    LoopEventList events = STAILQ_HEAD_INITIALIZER(events);
    STAILQ_INSERT_TAIL(&events, event, link);
    loop_queue_post_all(loop_queue, &events);
}

void loop_queue_post_coalesced(LoopQueue *loop_queue, LoopEvent *event) {
    pthread_mutex_lock(&loop_queue->lock);
    STAILQ_INSERT_TAIL(&loop_queue->posted, event, link);
    bool was_armed = loop_queue->is_signalled || TAKE(loop_queue->is_timer_armed, true);
    pthread_mutex_unlock(&loop_queue->lock);
    if (!was_armed)
        timerfd_settime(loop_queue->timer_fd, 0, &(struct itimerspec){.it_value.tv_nsec = COALESCE_NSEC},
                        NULL);
}

static int on_wakeup(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    LoopQueue *loop_queue = userdata;

    pthread_mutex_lock(&loop_queue->lock);
    STAILQ_CONCAT(&loop_queue->pending, &loop_queue->posted);
    loop_queue->is_signalled = loop_queue->is_timer_armed = false;
    pthread_mutex_unlock(&loop_queue->lock);

    for (unsigned i = 0; i < EVENTS_PER_ITERATION; i++) {
        LoopEvent *event = STAILQ_FIRST(&loop_queue->pending);
        if (!event)
            return 0;
        STAILQ_REMOVE_HEAD(&loop_queue->pending, link);
        event->dispatch(event);
    }
    eventfd_write(loop_queue->wakeup_fd, 1);
    return 0;
}

int loop_queue_new(sd_event *event, LoopQueue **ret) {
    _cleanup_close_ int wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    _cleanup_close_ int timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (wakeup_fd < 0 || timer_fd < 0)
        return -errno;
    _cleanup_free_ LoopQueue *loop_queue = malloc(sizeof(LoopQueue));
    if (!loop_queue)
        return -ENOMEM;
    *loop_queue = (LoopQueue){.lock = PTHREAD_MUTEX_INITIALIZER};
    STAILQ_INIT(&loop_queue->pending);
    STAILQ_INIT(&loop_queue->posted);

    /* Edge-triggered: each write or expiry is an event, and the counters never have to be read. */
    int r = sd_event_add_io(event, NULL, wakeup_fd, EPOLLIN | EPOLLET, on_wakeup, loop_queue);
    if (r >= 0)
        r = sd_event_add_io(event, NULL, timer_fd, EPOLLIN | EPOLLET, on_wakeup, loop_queue);
    if (r < 0)
        return r;
    loop_queue->timer_fd = TAKE_FD(timer_fd);
    loop_queue->wakeup_fd = TAKE_FD(wakeup_fd);
    *ret = TAKE_PTR(loop_queue);
    return 0;
}
