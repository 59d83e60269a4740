#include "reload.h"

#include <string.h>

#include "base/log.h"
#include "basic/strv.h"
#include "basic/text.h"
#include "config/files.h"
#include "config/overrides.h"
#include "core/pool-status.h"
#include "pool-factory.h"
#include "pool-settings.h"
#include "run-state.h"

static int add_pool(Manager *manager, ConfigFile *file, const char *path, Error *error) {
    Pool *pool;
    int r = pool_factory_create(manager, file->name, false, &pool, error);
    if (r < 0)
        return r;

    pool_config_exchange_file_seen(&pool->config, true);
    r = pool_set_file(pool, path, &file->settings, error);
    if (r >= 0)
        r = pool_open(pool, error);
    if (r < 0) {
        pool_retire(pool);
        return r;
    }
    pool_set_listed(pool, true);
    history_start(pool);
    return 0;
}

static int apply_file(ConfigFile *file, void *userdata, Error *error) {
    Manager *manager = userdata;
    Pool *pool = pool_lookup(&manager->registry, file->name);
    if (pool)
        pool_config_exchange_file_seen(&pool->config, true);
    if (!file->is_valid)
        return 0;
    int r = shared_config_check_memory(&manager->config, &file->settings, pool ? &pool->config.file : NULL,
                                       error);
    if (r < 0)
        return r;

    /* `path` is sent as each setting's origin, in a D-Bus string. */
    char path[ERROR_MESSAGE_MAX];
    text_escape(path, sizeof(path), file->path, strlen(file->path));
    return pool ? pool_set_file(pool, path, &file->settings, error) : add_pool(manager, file, path, error);
}

static bool is_defined_by_file(const Pool *pool) {
    return !pool->config.is_created && !pool_config_is_default(&pool->config);
}

static void on_pool_idle(Listener *listener, Pool *pool) {
    if (!pool->listed || !is_defined_by_file(pool) || pool_config_has_file(&pool->config))
        return;
    log_executor(LOG_INFO, pool->name, "Removed, since its file was deleted.");
    pool_retire(pool);
}

void reload_subscribe(Listener *listener, Registry *registry) {
    *listener = (Listener){.on_pool_idle = on_pool_idle};
    registry_subscribe(registry, listener);
}

/* An executor that only its file defined keeps that file's settings until its last task finishes. */
static void handle_deleted_file(Pool *pool) {
    if (!is_defined_by_file(pool)) {
        pool_set_file(pool, NULL, &(Settings){}, &(Error){});
        return;
    }
    pool_config_mark_file_deleted(&pool->config);
    if (pool->executor)
        pool_check_idle(pool);
}

int manager_reload(Manager *manager, Error *error) {
    manager->config_errors = strv_free(manager->config_errors);
    manager->config_warnings = strv_free(manager->config_warnings);
    bool is_complete = config_files_read(manager->context.config_path, manager->context.system, apply_file,
                                         manager, &manager->config_errors, &manager->config_warnings) >= 0;

    Pool *pool, *next;
    POOL_FOREACH_SAFE(pool, &manager->registry, next)
        if (!pool_config_exchange_file_seen(&pool->config, false) && is_complete && pool->config.file_path)
            handle_deleted_file(pool);
    POOL_FOREACH(pool, &manager->registry)
        config_overrides_report(&pool->config, &manager->config_warnings, &manager->config_warnings);

    char text[CONFIG_MESSAGE_MAX];
    STRV_FOREACH(warning, manager->config_warnings)
        log_warning("%s", config_overrides_format(text, *warning, manager->context.system));
    STRV_FOREACH(message, manager->config_errors)
        log_error("%s", *message);
    LISTENERS_EMIT(&manager->registry.listeners, on_health_changed);

    size_t count = strv_length(manager->config_errors);
    if (count == 0)
        return 0;
    const char *hint = manager->context.system ? " (`executord --system --check-config` lists more.)"
                                               : " (`executord --check-config` lists more.)";
    return error_set(error, ERROR_INVALID_ARGS, "%s%s The last good settings stay.",
                     manager->config_errors[0], count > 1 ? hint : "");
}
