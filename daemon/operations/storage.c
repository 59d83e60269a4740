#include "storage.h"

#include "base/log.h"

static void on_health_event(LoopEvent *event) {
    StorageHealth *health = CONTAINER_OF(event, StorageHealth, event);
    store_get_failure(health->registry->context->store, health->error);
    if (health->error[0])
        log_error("%s", health->error);
    else
        log_info("The store can be written again.");
    LISTENERS_EMIT(&health->registry->listeners, on_health_changed);
}

void storage_watch_health(StorageHealth *health, Registry *registry) {
    *health = (StorageHealth){.registry = registry, .event.dispatch = on_health_event};
    store_set_health_event(registry->context->store, &health->event);
}

typedef struct SyncRequest {
    StoreChange change;
    Store *store;
    Completion completion;
} SyncRequest;

static void on_synced(LoopEvent *event) {
    _cleanup_free_ SyncRequest *request = CONTAINER_OF(event, SyncRequest, change.event);
    Error error = {};
    if (request->change.result < 0)
        store_get_deferred_write_error(request->store, &error);
    completion_invoke(request->completion, &error);
}

int storage_sync(Store *store, Completion completion, Error *error) {
    SyncRequest *request = malloc(sizeof(SyncRequest));
    if (!request)
        return error_no_memory(error);
    *request = (SyncRequest){.change.event.dispatch = on_synced, .store = store, .completion = completion};
    store_commit(store, &request->change);
    return 0;
}
