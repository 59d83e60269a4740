/* The per-connection state that the client restores after reconnecting: the subscription to finished tasks,
 * and retained history. */
#pragma once

#include <systemd/sd-bus.h>

#include "basic/buffer.h"
#include "request.h"

typedef struct Subscription {
    ExecutorFinishHandler *handler;
    void *userdata;
    bool is_confirmed;   /* by the daemon */
    uint64_t start_time; /* CLOCK_REALTIME */
    uint64_t last_id;    /* of the last task that was reported, or 0 */

    bool is_replaying;
    Buffer signalled_ids; /* of uint64_t: the tasks that signals reported during the replay */

    Buffer retained; /* a nulstr: pairs of an executor's name and a label */
} Subscription;

void subscription_clear(Subscription *subscription);

void subscription_start(Subscription *subscription, ExecutorFinishHandler *handler, void *userdata);
void subscription_stop(Subscription *subscription);

/* For the replies to Subscribe and RetainHistory. Request.reader_userdata is the Subscription. */
ReplyReader subscription_on_confirmed, subscription_on_retained;

/* Calls the handler for a TaskFinished signal. */
void subscription_handle_signal(Subscription *subscription, sd_bus_message *message);

/* After reconnecting, subscription_replay_task() calls the handler for a task that finished while the client
 * was disconnected, unless a signal has reported it since subscription_begin_replay(). */
void subscription_begin_replay(Subscription *subscription);
void subscription_replay_task(Subscription *subscription, const ExecutorTaskInfo *task);
void subscription_end_replay(Subscription *subscription, bool is_complete);
