#include "health.h"

#include <stdio.h>

#include "basic/cleanup.h"

void store_health_init(StoreHealth *health, LoopQueue *loop_queue) {
    *health = (StoreHealth){.loop_queue = loop_queue, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void store_health_set_event(StoreHealth *health, LoopEvent *event) {
    pthread_mutex_lock(&health->lock);
    health->event = event;
    pthread_mutex_unlock(&health->lock);
}

void store_health_acknowledge(StoreHealth *health, char out[static ERROR_MESSAGE_MAX]) {
    pthread_mutex_lock(&health->lock);
    snprintf(out, ERROR_MESSAGE_MAX, "%s", health->is_failing ? health->last_error.message : "");
    health->is_event_posted = false;
    pthread_mutex_unlock(&health->lock);
}

void store_health_update(StoreHealth *health, const Error *error) {
    pthread_mutex_lock(&health->lock);
    if (error)
        health->last_error = *error;
    bool has_changed = TAKE(health->is_failing, error != NULL) != (error != NULL);
    if (has_changed && health->event && !TAKE(health->is_event_posted, true))
        loop_queue_post(health->loop_queue, health->event);
    pthread_mutex_unlock(&health->lock);
}

bool store_health_is_failing(StoreHealth *health) {
    pthread_mutex_lock(&health->lock);
    bool is_failing = health->is_failing;
    pthread_mutex_unlock(&health->lock);
    return is_failing;
}

void store_health_get_last_error(StoreHealth *health, Error *ret) {
    pthread_mutex_lock(&health->lock);
    *ret = health->last_error;
    pthread_mutex_unlock(&health->lock);
}
