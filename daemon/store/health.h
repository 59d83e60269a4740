/* Whether writes to the store are failing, and why. Thread-safe. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/loop-queue.h"
#include "contract/errors.h"

typedef struct StoreHealth {
    LoopQueue *loop_queue;

    pthread_mutex_t lock; /* guards the following fields */
    bool is_failing;
    Error last_error; /* remains after `is_failing` is cleared */
    LoopEvent *event;
    bool is_event_posted;
} StoreHealth;

void store_health_init(StoreHealth *health, LoopQueue *loop_queue);

/* `event` is posted when `is_failing` changes, and not again until store_health_acknowledge(). */
void store_health_set_event(StoreHealth *health, LoopEvent *event);

/* Copies the message of `last_error`, or "" unless `is_failing`. */
void store_health_acknowledge(StoreHealth *health, char out[static ERROR_MESSAGE_MAX]);

/* Records the result of a write. `error` is NULL if it succeeded. */
void store_health_update(StoreHealth *health, const Error *error);

bool store_health_is_failing(StoreHealth *health);
void store_health_get_last_error(StoreHealth *health, Error *ret);
