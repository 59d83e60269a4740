/* One-shot timers on the loop. Unless another is given, the clock is CLOCK_MONOTONIC. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-event.h>

#include "basic/clock.h"

/* Replaces the previous *timer; USEC_INFINITY never fires. Returns 0 or -ENOMEM. */
static inline int timer_start_on_clock(sd_event *event, sd_event_source **timer, clockid_t clock,
                                       uint64_t usec, sd_event_time_handler_t handler, void *userdata) {
    *timer = sd_event_source_disable_unref(*timer);
    if (usec == USEC_INFINITY)
        return 0;
    return sd_event_add_time(event, timer, clock, usec_add(now_usec(clock), usec), USEC_PER_MSEC, handler,
                             userdata);
}

static inline int timer_start(sd_event *event, sd_event_source **timer, uint64_t usec,
                              sd_event_time_handler_t handler, void *userdata) {
    return timer_start_on_clock(event, timer, CLOCK_MONOTONIC, usec, handler, userdata);
}

/* Re-arms an existing timer. Does not allocate. */
static inline void timer_restart(sd_event_source *timer, uint64_t usec) {
    sd_event_source_set_time(timer, deadline_after(usec));
    sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static inline void timer_stop(sd_event_source **timer) {
    *timer = sd_event_source_disable_unref(*timer);
}

static inline bool timer_is_running(sd_event_source *timer) {
    return timer && sd_event_source_get_enabled(timer, NULL) > 0;
}
