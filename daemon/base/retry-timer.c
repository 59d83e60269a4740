#include "retry-timer.h"

#include <errno.h>

#include "basic/cleanup.h"
#include "timer.h"

struct RetryTimer {
    sd_event_source *source;
    Waiters waiters;
};

static int on_timeout(sd_event_source *source, uint64_t usec, void *userdata) {
    RetryTimer *timer = userdata;

    /* A callback that fails again adds itself to timer->waiters, for the next expiry. */
    Waiters due = {};
    LIST_SWAP(&due, &timer->waiters, Waiter, link);
    waiters_wake(&due, NULL);
    return 0;
}

int retry_timer_new(sd_event *event, RetryTimer **ret) {
    _cleanup_free_ RetryTimer *timer = calloc(1, sizeof(RetryTimer));
    int r = timer ? timer_start(event, &timer->source, 0, on_timeout, timer) : -ENOMEM;
    if (r >= 0)
        *ret = TAKE_PTR(timer);
    return r;
}

void retry_timer_schedule(RetryTimer *timer, Waiter *waiter, WaiterCallback *callback) {
    waiter_remove(waiter);
    waiter->wake = callback;
    waiter_add(&timer->waiters, waiter);
    if (!timer_is_running(timer->source))
        timer_restart(timer->source, EXHAUSTION_RETRY_USEC);
}
