/* Whether the store can be written, and waiting for its pending changes. Loop thread only. */
#pragma once

#include "base/completion.h"
#include "core/registry.h"

typedef struct StorageHealth {
    Registry *registry;
    LoopEvent event;
    char error[ERROR_MESSAGE_MAX]; /* why writes fail, or "" */
} StorageHealth;

/* Keeps health->error current, and emits on_health_changed. */
void storage_watch_health(StorageHealth *health, Registry *registry);

/* Invokes `completion` once every earlier change is committed. */
int storage_sync(Store *store, Completion completion, Error *error);
