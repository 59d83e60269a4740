#include "bus-service.h"

#include "batch-object.h"
#include "bus/access/authorization.h"
#include "bus/access/object-paths.h"
#include "bus/connection/server.h"
#include "executor-object.h"
#include "executor-properties.h"
#include "manager-object.h"
#include "subscriptions.h"
#include "task-object.h"
#include "task-properties.h"

#define INTROSPECTION_BYTES 12000

typedef struct SignalEmitter {
    Listener listener;
    const Manager *manager;
} SignalEmitter;

static int add_objects(Manager *manager, sd_bus *bus) {
    int r = manager_object_add(manager, bus);
    if (r >= 0)
        r = executor_objects_add(manager, bus);
    if (r >= 0)
        r = batch_objects_add(manager, bus);
    return r < 0 ? r : task_objects_add(manager, bus);
}

static int filter_message(Manager *manager, sd_bus_message *message, sd_bus_error *ret_error) {
    int r = access_filter_message(manager, message, task_properties_find_rule, ret_error);
    if (r != 0 || sd_bus_message_is_method_call(message, NULL, "Introspect") <= 0)
        return r;

    /* sd-bus builds this reply itself, so no handler can announce its size. */
    return server_announce_reply_bytes(
        message, INTROSPECTION_BYTES + manager->registry.pools.count * EXECUTOR_ENTRY_BYTES, ret_error);
}

int bus_service_start(Manager *manager, Error *error) {
    static const ServerHooks hooks = {.add_objects = add_objects, .filter_message = filter_message};
    return server_start(manager, &hooks, error);
}

static void on_pool_listed(Listener *listener, Pool *pool, bool is_listed) {
    executor_emit_listed(pool, is_listed);
}

static void on_settings_changed(Listener *listener, Pool *pool, SettingSet settings) {
    if (pool->listed)
        executor_emit_settings_changed(pool, settings);
}

static void on_status_changed(Listener *listener, Pool *pool, const PoolStatus *before,
                              const PoolStatus *after) {
    if (pool->listed)
        executor_emit_status_changed(pool, before, after);
}

static void on_task_finished(Listener *listener, const Task *task, const TaskOutcome *outcome) {
    subscriptions_emit_task_finished(task, outcome);
}

static void on_health_changed(Listener *listener) {
    manager_emit_health_changed(CONTAINER_OF(listener, SignalEmitter, listener)->manager);
}

void bus_service_subscribe(Manager *manager) {
    static SignalEmitter signals = {
        .listener =
            {
                .on_pool_listed = on_pool_listed,
                .on_settings_changed = on_settings_changed,
                .on_status_changed = on_status_changed,
                .on_task_finished = on_task_finished,
                .on_health_changed = on_health_changed,
            },
    };
    signals.manager = manager;
    registry_subscribe(&manager->registry, &signals.listener);
}

void bus_service_stop_listening(void) {
    server_stop_listening();
}
