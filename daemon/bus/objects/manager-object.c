#include "manager-object.h"

#include <errno.h>

#include "batch-object.h"
#include "batch-properties.h"
#include "bus/access/authorization.h"
#include "bus/access/object-paths.h"
#include "bus/connection/server.h"
#include "core/task-read.h"
#include "core/task.h"
#include "members.h"
#include "operations/pool-lifecycle.h"
#include "operations/reload.h"
#include "request.h"
#include "selection-methods.h"
#include "subscriptions.h"
#include "wire/wire.h"

typedef struct PendingCreate {
    Request request;
    char *path;
} PendingCreate;

static void destroy_pending_create(Request *request) {
    free(((PendingCreate *)request)->path);
}

static void on_created(void *userdata, const Error *error) {
    PendingCreate *pending = userdata;
    if (error)
        request_fail(&pending->request, error);
    else
        request_reply(&pending->request, "o", pending->path);
}

static int method_create_executor(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    _cleanup_request_ Request *request = NULL;
    _cleanup_(settings_clear) Settings settings = {};
    Error error = {};
    const char *name = NULL;

    int r = sd_bus_message_read(call, "s", &name);
    if (r >= 0)
        r = wire_read_settings(call, &settings, &error);
    if (r >= 0)
        r = request_new(call, sizeof(PendingCreate), &request, &error);
    if (r >= 0) {
        request->destroy = destroy_pending_create;
        r = sd_bus_path_encode(EXECUTOR_PATH_PREFIX, name, &((PendingCreate *)request)->path);
    }
    if (r >= 0)
        r = pool_create(manager, name, &settings, (Completion){on_created, request}, &error);
    return request_make_result(r, &request, &error, ret_error);
}

static int read_pool(sd_bus_message *call, Manager *manager, Pool **ret, Error *error) {
    const char *name;
    int r = sd_bus_message_read(call, "s", &name);
    return r < 0 ? r : pool_find(&manager->registry, name, ret, error);
}

static int method_get_executor(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    _cleanup_free_ char *path = NULL;
    Error error = {};
    Pool *pool = NULL;

    int r = read_pool(call, manager, &pool, &error);
    if (r >= 0)
        r = executor_path_encode(pool, &path);
    if (r >= 0)
        r = sd_bus_reply_method_return(call, "o", path);
    return method_make_result(r, &error, ret_error);
}

static int method_list_executors(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    Manager *manager = userdata;
    _cleanup_message_ sd_bus_message *reply = NULL;
    int r = sd_bus_message_new_method_return(call, &reply);
    if (r >= 0)
        r = server_announce_reply_bytes(reply, manager->registry.pools.count * EXECUTOR_ENTRY_BYTES,
                                        ret_error);
    if (r >= 0)
        r = sd_bus_message_open_container(reply, 'a', "(so)");

    Pool *pool;
    POOL_FOREACH(pool, &manager->registry) {
        _cleanup_free_ char *path = NULL;
        if (r >= 0 && pool->listed)
            r = executor_path_encode(pool, &path);
        if (path)
            r = sd_bus_message_append(reply, "(so)", pool->name, path);
    }
    if (r >= 0)
        r = sd_bus_message_close_container(reply);
    return r < 0 ? r : sd_bus_message_send(reply);
}

static int method_remove_executor(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    _cleanup_request_ Request *request = NULL;
    Error error = {};
    Pool *pool = NULL;

    int r = read_pool(call, manager, &pool, &error);
    if (r >= 0)
        r = request_new(call, sizeof(Request), &request, &error);
    if (r >= 0)
        r = pool_remove(pool, request_get_completion(request), &error);
    return request_make_result(r, &request, &error, ret_error);
}

static int method_get_task(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    Manager *manager = userdata;
    _cleanup_(task_row_clear) TaskRow row = {};
    Error error = {};
    uint64_t id = 0;

    int r = sd_bus_message_read(call, "t", &id);
    if (r >= 0)
        r = task_read(&manager->registry, id, false, &row, &error);

    char path[TASK_PATH_MAX];
    if (r >= 0)
        r = sd_bus_reply_method_return(call, "o", task_path_format(path, id));
    return method_make_result(r, &error, ret_error);
}

static int method_reload(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    Manager *manager = userdata;
    _cleanup_request_ Request *request = NULL;
    Error error = {};

    int r = request_new(call, sizeof(Request), &request, &error);
    if (r >= 0)
        r = manager_reload(manager, &error);
    if (r >= 0)
        r = storage_sync(manager->context.store, request_get_completion(request), &error);
    return request_make_result(r, &request, &error, ret_error);
}

static int method_subscribe(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    _cleanup_(peer_unrefp) Peer *peer = server_ref_sender(call);
    int r = peer ? subscriptions_add(peer) : -ENOMEM;
    return r < 0 ? r : sd_bus_reply_method_return(call, "");
}

static int method_unsubscribe(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    _cleanup_(peer_unrefp) Peer *peer = server_ref_sender(call);
    if (!peer)
        return -ENOMEM;
    subscriptions_remove(peer);
    return sd_bus_reply_method_return(call, "");
}

static int get_version(sd_bus *bus, const char *path, const char *interface, const char *property,
                       sd_bus_message *reply, void *manager, sd_bus_error *ret_error) {
    return sd_bus_message_append(reply, "s", PROJECT_VERSION);
}

static int get_direct_address(sd_bus *bus, const char *path, const char *interface, const char *property,
                              sd_bus_message *reply, void *manager, sd_bus_error *ret_error) {
    return sd_bus_message_append(reply, "s", server_get_direct_address());
}

static int get_process_id(sd_bus *bus, const char *path, const char *interface, const char *property,
                          sd_bus_message *reply, void *manager, sd_bus_error *ret_error) {
    return sd_bus_message_append(reply, "u", (uint32_t)getpid());
}

static int get_storage_error(sd_bus *bus, const char *path, const char *interface, const char *property,
                             sd_bus_message *reply, void *manager, sd_bus_error *ret_error) {
    return sd_bus_message_append(reply, "s", ((Manager *)manager)->storage.error);
}

static int append_for_root(sd_bus_message *reply, const Manager *manager, char **messages) {
    return sd_bus_message_append_strv(reply, access_is_reply_to_root(manager, reply) ? messages : NULL);
}

static int get_configuration_errors(sd_bus *bus, const char *path, const char *interface,
                                    const char *property, sd_bus_message *reply, void *manager,
                                    sd_bus_error *ret_error) {
    return append_for_root(reply, manager, ((Manager *)manager)->config_errors);
}

static int get_configuration_warnings(sd_bus *bus, const char *path, const char *interface,
                                      const char *property, sd_bus_message *reply, void *manager,
                                      sd_bus_error *ret_error) {
    return append_for_root(reply, manager, ((Manager *)manager)->config_warnings);
}

static const sd_bus_vtable vtable[] = {
    SD_BUS_VTABLE_START(0),
    SD_BUS_METHOD_WITH_ARGS("CreateExecutor", SD_BUS_ARGS("s", name, "a{sv}", settings),
                            SD_BUS_RESULT("o", executor), method_create_executor, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("GetExecutor", SD_BUS_ARGS("s", name), SD_BUS_RESULT("o", executor),
                            method_get_executor, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("ListExecutors", SD_BUS_NO_ARGS, SD_BUS_RESULT("a(so)", executors),
                            method_list_executors, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("RemoveExecutor", SD_BUS_ARGS("s", name), SD_BUS_NO_RESULT,
                            method_remove_executor, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("GetBatch", SD_BUS_ARGS("s", label), SD_BUS_RESULT("o", batch), method_get_batch,
                            METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("ListBatches", SD_BUS_NO_ARGS, SD_BUS_RESULT("aa{sv}", batches),
                            method_list_batches, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("GetTask", SD_BUS_ARGS("t", id), SD_BUS_RESULT("o", task), method_get_task,
                            METHOD_FLAGS),
    SELECTION_METHODS(method_list_all_tasks, method_count_all_tasks, method_cancel_all_tasks,
                      method_hold_all_tasks, method_release_all_tasks, method_clean_all_tasks),
    SD_BUS_METHOD_WITH_ARGS("CountDeletedTasks", SD_BUS_ARGS("a{sv}", filter), SD_BUS_RESULT("a{st}", counts),
                            method_count_deleted_tasks, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Reload", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_reload, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Subscribe", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_subscribe, METHOD_FLAGS),
    SD_BUS_METHOD_WITH_ARGS("Unsubscribe", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_unsubscribe,
                            METHOD_FLAGS),
    SD_BUS_SIGNAL_WITH_ARGS("TaskFinished", SD_BUS_ARGS("t", id, "s", executor, "s", state, "i", code), 0),
    SD_BUS_SIGNAL_WITH_ARGS("Answered", SD_BUS_ARGS("a(tsay)", answers), 0),
    SD_BUS_PROPERTY("Version", "s", get_version, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("DirectAddress", "s", get_direct_address, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("ProcessId", "u", get_process_id, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("StorageError", "s", get_storage_error, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    SD_BUS_PROPERTY("ConfigurationErrors", "as", get_configuration_errors, 0,
                    SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    SD_BUS_PROPERTY("ConfigurationWarnings", "as", get_configuration_warnings, 0,
                    SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    SD_BUS_VTABLE_END,
};

int manager_object_add(Manager *manager, sd_bus *bus) {
    int r = sd_bus_add_object_vtable(bus, NULL, MANAGER_PATH, MANAGER_INTERFACE, vtable, manager);
    return r < 0 ? r : sd_bus_add_object_manager(bus, NULL, MANAGER_PATH);
}

void manager_emit_health_changed(const Manager *manager) {
    sd_bus *bus = server_get_broker_bus();
    if (!bus)
        return;

    /* In the system service the list ends after StorageError, since only root may read the other two. */
    sd_bus_emit_properties_changed(bus, MANAGER_PATH, MANAGER_INTERFACE, "StorageError",
                                   manager->context.system ? NULL : "ConfigurationErrors",
                                   "ConfigurationWarnings", NULL);
    if (manager->context.system) {
        emit_property_invalidated(bus, MANAGER_PATH, MANAGER_INTERFACE, "ConfigurationErrors");
        emit_property_invalidated(bus, MANAGER_PATH, MANAGER_INTERFACE, "ConfigurationWarnings");
    }
}
