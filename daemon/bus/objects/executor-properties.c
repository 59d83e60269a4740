#include "executor-properties.h"

#include <errno.h>
#include <string.h>

#include "basic/strv.h"
#include "bus/access/authorization.h"
#include "bus/access/object-paths.h"
#include "bus/connection/server.h"
#include "members.h"
#include "operations/settings-update.h"
#include "request.h"
#include "wire/wire.h"

#define SMALL_PROPERTIES_BYTES 2800

/* Makes all counters in one message come from one pool_get_status(). */
static struct {
    const Pool *pool; /* whose `status` is cached, or NULL */
    PoolStatus status;
    const PoolStatus *emitted; /* takes precedence while PropertiesChanged is built */
} status_cache;

int executor_find_object(sd_bus *bus, const char *path, const char *interface, void *manager, void **ret_pool,
                         sd_bus_error *ret_error) {
    Error error;
    error.kind = ERROR_NONE;
    int r = executor_path_resolve(manager, path, (Pool **)ret_pool, &error);
    return r < 0 ? method_make_result(r, &error, ret_error) : r;
}

static int append_run_state(sd_bus_message *reply, Pool *pool, const PoolStatus *status) {
    static const char *const names[] = {
        [EXECUTOR_RUNNING] = "RUNNING",
        [EXECUTOR_SHUTDOWN] = "SHUTDOWN",
        [EXECUTOR_STOP] = "STOP",
        [EXECUTOR_TERMINATED] = "TERMINATED",
    };
    return sd_bus_message_append(reply, "s", names[status->state]);
}

static int append_worker_error(sd_bus_message *reply, Pool *pool, const PoolStatus *status) {
    char message[ERROR_MESSAGE_MAX];
    pool_get_start_error(pool, message);
    char *last_output = strstr(message, LAST_OUTPUT_PREFIX);
    if (last_output && !access_is_reply_to_root(manager_from_pool(pool), reply))
        *last_output = '\0';
    return sd_bus_message_append(reply, "s", message);
}

#define FIELD(member) offsetof(PoolStatus, member), sizeof(((PoolStatus *)NULL)->member)

static const struct {
    const char *name, *signature;
    size_t offset, size;
    int (*append)(sd_bus_message *reply, Pool *pool, const PoolStatus *status); /* NULL to append the field */
} counters[] = {
    {"RunState", "s", FIELD(state), append_run_state},
    {"Paused", "b", FIELD(paused)},
    {"PoolSize", "u", FIELD(pool_size)},
    {"LargestPoolSize", "u", FIELD(largest_pool_size)},
    {"ActiveCount", "u", FIELD(active_count)},
    {"QueueSize", "u", FIELD(queue_size)},
    {"WaitingCount", "u", FIELD(waiting_count)},
    {"TaskCount", "t", FIELD(task_count)},
    {"CompletedTaskCount", "t", FIELD(completed_task_count)},
    {"RejectedCount", "t", FIELD(rejected_count)},
    {"WorkerError", "s", FIELD(start_error_serial), append_worker_error},
};

static const PoolStatus *get_cached_status(Pool *pool) {
    if (status_cache.emitted)
        return status_cache.emitted;
    if (status_cache.pool != pool) {
        pool_get_status(pool, &status_cache.status);
        status_cache.pool = pool;
    }
    return &status_cache.status;
}

static int get_counter(sd_bus *bus, const char *path, const char *interface, const char *property,
                       sd_bus_message *reply, void *pool, sd_bus_error *ret_error) {
    size_t i = 0;
    while (strcmp(counters[i].name, property) != 0)
        i++;

    const PoolStatus *status = get_cached_status(pool);
    if (counters[i].append)
        return counters[i].append(reply, pool, status);
    return sd_bus_message_append_basic(reply, counters[i].signature[0],
                                       (const char *)status + counters[i].offset);
}

static int get_name(sd_bus *bus, const char *path, const char *interface, const char *property,
                    sd_bus_message *reply, void *pool, sd_bus_error *ret_error) {
    return sd_bus_message_append(reply, "s", ((Pool *)pool)->name);
}

static int get_origins(sd_bus *bus, const char *path, const char *interface, const char *property,
                       sd_bus_message *reply, void *pool, sd_bus_error *ret_error) {
    /* `bytes` includes all the small properties, since GetAll returns them together with this one. */
    size_t bytes = SMALL_PROPERTIES_BYTES;
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        bytes += strlen(pool_config_get_origin(&((const Pool *)pool)->config, id));

    int r = server_announce_reply_bytes(reply, bytes, ret_error);
    if (r >= 0)
        r = sd_bus_message_open_container(reply, 'a', "{ss}");
    for (SettingId id = 0; r >= 0 && id < SETTING_COUNT; id++)
        r = sd_bus_message_append(reply, "{ss}", setting_table[id].name,
                                  pool_config_get_origin(&((const Pool *)pool)->config, id));
    return r < 0 ? r : sd_bus_message_close_container(reply);
}

static int get_setting(sd_bus *bus, const char *path, const char *interface, const char *property,
                       sd_bus_message *reply, void *userdata, sd_bus_error *ret_error) {
    const Pool *pool = userdata;
    Error error;
    int id = setting_from_name(property, &error);
    if (id < 0)
        return id;
    bool is_hidden = setting_table[id].is_secret && !access_is_reply_to_root(manager_from_pool(pool), reply);
    const SettingValue *value = is_hidden ? &(SettingValue){} : &pool->effective->settings.values[id];

    size_t bytes = strlen(value->text ?: "");
    STRV_FOREACH(element, value->strv)
        bytes += strlen(*element) + 1 + ARRAY_ELEMENT_OVERHEAD_BYTES;
    int r = bytes ? server_announce_reply_bytes(reply, bytes, ret_error) : 0;
    return r < 0 ? r : wire_append_setting(reply, id, value);
}

static int configure_pool(sd_bus_message *call, Pool *pool, int r, const Settings *settings, Error *error,
                          sd_bus_error *ret_error) {
    _cleanup_request_ Request *request = NULL;
    if (r >= 0)
        r = request_new(call, sizeof(Request), &request, error);
    if (r >= 0)
        r = pool_configure(pool, settings, request_get_completion(request), error);
    return request_make_result(r, &request, error, ret_error);
}

int method_configure(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    _cleanup_(settings_clear) Settings settings = {};
    Error error = {};
    int r = wire_read_settings(call, &settings, &error);
    return configure_pool(call, pool, r, &settings, &error, ret_error);
}

/* An sd-bus setter cannot reply later, and the reply must wait for the store. So this callback handles Set
 * before sd-bus does, and returns 0 for properties that are not settings. */
static int method_set(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    const char *interface, *name, *signature;
    Error error;
    if (sd_bus_message_is_method_call(call, PROPERTIES_INTERFACE, "Set") <= 0 ||
        sd_bus_message_has_signature(call, "ssv") <= 0 ||
        sd_bus_message_read(call, "ss", &interface, &name) < 0 ||
        (interface[0] && strcmp(interface, EXECUTOR_INTERFACE) != 0))
        return 0;
    int id = setting_from_name(name, &error);
    if (id < 0)
        return 0;

    void *pool;
    int r = executor_find_object(NULL, sd_bus_message_get_path(call), interface, manager, &pool, ret_error);
    if (r <= 0)
        return r;

    _cleanup_(settings_clear) Settings settings = {};
    error.kind = ERROR_NONE;
    r = sd_bus_message_peek_type(call, NULL, &signature);
    if (r >= 0)
        r = wire_expect_type(name, signature, setting_get_signature(id), &error);
    if (r >= 0)
        r = sd_bus_message_enter_container(call, 'v', signature);
    if (r >= 0)
        r = wire_read_setting(call, id, &settings, &error);
    return configure_pool(call, pool, r, &settings, &error, ret_error);
}

/* Never called, because of method_set(). It only marks the property as writable. */
static int set_setting(sd_bus *bus, const char *path, const char *interface, const char *property,
                       sd_bus_message *value, void *pool, sd_bus_error *ret_error) {
    return -EOPNOTSUPP;
}

static const sd_bus_vtable *get_properties_vtable(void) {
    const uint64_t flags = SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE;
    static sd_bus_vtable vtable[ELEMENTSOF(counters) + SETTING_COUNT + 4];
    if (vtable[0].type)
        return vtable;

    sd_bus_vtable *entry = vtable;
    *entry++ = (sd_bus_vtable)SD_BUS_VTABLE_START(0);
    *entry++ = (sd_bus_vtable)SD_BUS_PROPERTY("Name", "s", get_name, 0, SD_BUS_VTABLE_PROPERTY_CONST);
    for (size_t i = 0; i < ELEMENTSOF(counters); i++)
        *entry++ =
            (sd_bus_vtable)SD_BUS_PROPERTY(counters[i].name, counters[i].signature, get_counter, 0, flags);
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        *entry++ = (sd_bus_vtable)SD_BUS_WRITABLE_PROPERTY(setting_table[id].name, setting_get_signature(id),
                                                           get_setting, set_setting, 0, flags | METHOD_FLAGS);
    /* Not EMITS_INVALIDATION: sd-bus 252 aborts on that in an interface that has two vtables. */
    *entry++ = (sd_bus_vtable)SD_BUS_PROPERTY("Origins", "a{ss}", get_origins, 0, flags);
    *entry = (sd_bus_vtable)SD_BUS_VTABLE_END;
    return vtable;
}

static int find_with_empty_cache(sd_bus *bus, const char *path, const char *interface, void *manager,
                                 void **ret_pool, sd_bus_error *ret_error) {
    status_cache.pool = NULL;
    return executor_find_object(bus, path, interface, manager, ret_pool, ret_error);
}

int executor_properties_add(Manager *manager, sd_bus *bus) {
    int r = sd_bus_add_fallback_vtable(bus, NULL, EXECUTOR_PATH_PREFIX, EXECUTOR_INTERFACE,
                                       get_properties_vtable(), find_with_empty_cache, manager);
    return r < 0 ? r : sd_bus_add_fallback(bus, NULL, EXECUTOR_PATH_PREFIX, method_set, manager);
}

static void emit_changes(const Pool *pool, const char **names, SettingSet secrets) {
    _cleanup_free_ char *path = NULL;
    sd_bus *bus = server_get_broker_bus();
    if (!bus || executor_path_encode(pool, &path) < 0)
        return;
    sd_bus_emit_properties_changed_strv(bus, path, EXECUTOR_INTERFACE, (char **)names);
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        if (secrets.contains[id])
            emit_property_invalidated(bus, path, EXECUTOR_INTERFACE, setting_table[id].name);
}

void executor_emit_settings_changed(Pool *pool, SettingSet settings) {
    const char *names[SETTING_COUNT + 2] = {"Origins"};
    size_t count = 1;
    SettingSet secrets = {};
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].is_secret && pool->context->system)
            secrets.contains[id] = settings.contains[id];
        else if (settings.contains[id])
            names[count++] = setting_table[id].name;
    emit_changes(pool, names, secrets);
}

void executor_emit_status_changed(Pool *pool, const PoolStatus *before, const PoolStatus *after) {
    const char *names[ELEMENTSOF(counters) + 1] = {};
    size_t count = 0;
    for (size_t i = 0; i < ELEMENTSOF(counters); i++) {
        size_t offset = counters[i].offset;
        if (memcmp((const char *)before + offset, (const char *)after + offset, counters[i].size) != 0)
            names[count++] = counters[i].name;
    }

    /* The signal must carry `after`, since the next change is compared with it. */
    status_cache.emitted = after;
    emit_changes(pool, names, (SettingSet){});
    status_cache.emitted = NULL;
}
