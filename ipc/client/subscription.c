#include "subscription.h"

#include <string.h>

#include "basic/clock.h"
#include "replies.h"

void subscription_clear(Subscription *subscription) {
    buffer_clear(&subscription->signalled_ids);
    buffer_clear(&subscription->retained);
}

int subscription_on_retained(Request *request, sd_bus_message *message) {
    Buffer *retained = &((Subscription *)request->reader_userdata)->retained;
    const char *executor = request->retention[0], *label = request->retention[1];
    for (const char *string = NULL; (string = nulstr_next(retained, string));) {
        bool is_same_executor = strcmp(string, executor) == 0;
        string = nulstr_next(retained, string);
        if (is_same_executor && strcmp(string, label) == 0)
            return 0;
    }
    return buffer_printf(retained, "%s%c%s%c", executor, 0, label, 0);
}

void subscription_start(Subscription *subscription, ExecutorFinishHandler *handler, void *userdata) {
    subscription->handler = handler;
    subscription->userdata = userdata;
    if (!subscription->is_confirmed) {
        subscription->start_time = now_usec(CLOCK_REALTIME);
        subscription->last_id = 0;
    }
}

void subscription_stop(Subscription *subscription) {
    subscription->handler = NULL;
    subscription->is_confirmed = false;
}

int subscription_on_confirmed(Request *request, sd_bus_message *message) {
    Subscription *subscription = request->reader_userdata;
    subscription->is_confirmed = subscription->handler != NULL;
    return 0;
}

void subscription_handle_signal(Subscription *subscription, sd_bus_message *message) {
    uint64_t id;
    const char *executor, *name;
    int code;
    if (!subscription->handler || sd_bus_message_read(message, "tssi", &id, &executor, &name, &code) <= 0)
        return;
    int state = task_state_from_bus(name);
    if (state < 0)
        return;

    /* If buffer_append() fails, the task is reported twice. */
    if (subscription->is_replaying)
        buffer_append(&subscription->signalled_ids, &id, sizeof(id));
    else
        subscription->last_id = id;
    subscription->handler(id, executor, (ExecutorTaskState)state, code, subscription->userdata);
}

void subscription_begin_replay(Subscription *subscription) {
    subscription->is_replaying = true;
}

static bool was_signalled(const Subscription *subscription, uint64_t id) {
    const uint64_t *ids = (const uint64_t *)subscription->signalled_ids.data;
    for (size_t i = 0; i < subscription->signalled_ids.size / sizeof(*ids); i++)
        if (ids[i] == id)
            return true;
    return false;
}

void subscription_replay_task(Subscription *subscription, const ExecutorTaskInfo *task) {
    if (!subscription->is_confirmed || task->finish_time_usec < subscription->start_time)
        return;
    subscription->last_id = task->id;
    if (!was_signalled(subscription, task->id))
        subscription->handler(task->id, task->executor, task->state, task->code, subscription->userdata);
}

void subscription_end_replay(Subscription *subscription, bool is_complete) {
    Buffer *ids = &subscription->signalled_ids;
    subscription->is_replaying = false;
    if (!is_complete)
        return;

    if (ids->size > 0)
        memcpy(&subscription->last_id, ids->data + ids->size - sizeof(uint64_t), sizeof(uint64_t));
    buffer_clear(ids);
}
