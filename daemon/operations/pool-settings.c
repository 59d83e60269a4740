#include "pool-settings.h"

#include <string.h>

#include "config/settings-codec.h"
#include "core/pool-status.h"
#include "exec/worker-starts.h"
#include "pool-row.h"

/* Pool threads see `effective` and the new worker generation together. Returns the previous settings. */
static EffectiveSettings *install_settings(Pool *pool, EffectiveSettings *effective, bool renews_workers) {
    pthread_mutex_lock(&pool->lock);
    EffectiveSettings *previous = pool_exchange_settings_locked(pool, effective);
    if (renews_workers)
        worker_starts_renew_locked(pool);
    pthread_mutex_unlock(&pool->lock);

    if (renews_workers) {
        pool_set_start_error(pool, NULL);
        executor_renew_workers(pool->executor);
    }
    return previous;
}

void pool_renew_workers(Pool *pool) {
    install_settings(pool, pool->effective, true);
}

int pool_apply_settings(Pool *pool, Error *error) {
    pool_config_update_memory_size(&pool->config);

    EffectiveSettings *effective;
    int r = pool_config_resolve(&pool->config, &pool->config.runtime, (SettingSet){}, &effective, error);
    if (r < 0)
        return r;
    if (!pool->executor) {
        effective_settings_unref(install_settings(pool, effective, false));
        return 0;
    }

    SettingSet changed = effective_settings_diff(pool->effective, effective);
    bool has_workers = uses_warm_workers(pool->effective) || uses_warm_workers(effective);
    effective_settings_unref(
        install_settings(pool, effective, has_workers && worker_settings_differ(pool->effective, effective)));

    ExecutorConfig config;
    effective_settings_fill_config(effective, &config);
    executor_configure(pool->executor, &config);
    pool_notify_change(pool);
    LISTENERS_EMIT(&pool->registry->listeners, on_settings_changed, pool, changed);
    return 0;
}

int pool_set_file(Pool *pool, const char *path, Settings *settings, Error *error) {
    _cleanup_(pool_row_change_freep) PoolRowChange *change = pool_row_change_new(pool, store_save_file);
    _cleanup_free_ char *path_copy = path ? strdup(path) : NULL;
    if (change && path_copy)
        change->row.file_path = strdup(path);
    if (!change || (path && !change->row.file_path) ||
        settings_encode(settings, &change->row.file_settings) < 0)
        return error_no_memory(error);
    pool_row_change_commit(TAKE_PTR(change));

    pool_config_set_file(&pool->config, TAKE_PTR(path_copy), settings);
    return pool_apply_settings(pool, error);
}
