/* Repeats a step that must not fail, after it has run out of memory. Loop thread only. */
#pragma once

#include <systemd/sd-event.h>

#include "basic/clock.h"
#include "waiter.h"

#define EXHAUSTION_RETRY_USEC (10 * USEC_PER_MSEC)

typedef struct RetryTimer RetryTimer;

/* The timer is never freed. Returns 0 or a negative errno. */
int retry_timer_new(sd_event *event, RetryTimer **ret);

/* Calls `callback` within EXHAUSTION_RETRY_USEC, unless waiter_remove() comes first. Does not allocate. */
void retry_timer_schedule(RetryTimer *timer, Waiter *waiter, WaiterCallback *callback);
