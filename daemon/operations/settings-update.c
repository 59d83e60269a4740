#include "settings-update.h"

#include "config/overrides.h"
#include "config/settings-codec.h"
#include "manager.h"
#include "pool-settings.h"
#include "worker-check.h"

typedef struct SettingsUpdate {
    STAILQ_ENTRY(SettingsUpdate) link;
    Settings changes;
    bool reverts;
    Completion completion;
} SettingsUpdate;

void settings_update_queue_init(SettingsUpdateQueue *queue, Pool *pool) {
    STAILQ_INIT(queue);
    pool->components.settings_updates = queue;
}

int settings_update_prepare(Pool *pool, const Settings *changes, bool reverts, PoolRowChange **ret,
                            Error *error) {
    _cleanup_(settings_clear) Settings merged = {};
    if ((!reverts && settings_merge(&merged, &pool->config.runtime) < 0) ||
        settings_merge(&merged, changes) < 0)
        return error_no_memory(error);

    _cleanup_(effective_settings_unrefp) EffectiveSettings *validated = NULL;
    int r = pool_config_resolve(&pool->config, &merged, changes->present, &validated, error);
    if (r < 0)
        return r;

    _cleanup_(pool_row_change_freep) PoolRowChange *change = pool_row_change_new(pool, store_save_settings);
    if (!change || settings_encode(&merged, &change->row.settings) < 0)
        return error_no_memory(error);
    change->settings = TAKE(merged, (Settings){});
    *ret = TAKE_PTR(change);
    return 0;
}

static void finish_first_update(Pool *pool, const Error *error) {
    _cleanup_free_ SettingsUpdate *update = STAILQ_FIRST(pool->components.settings_updates);
    STAILQ_REMOVE_HEAD(pool->components.settings_updates, link);
    shared_config_release(pool->config.shared, &update->changes);
    settings_clear(&update->changes);
    completion_invoke(update->completion, error);
}

static void on_update_stored(PoolRowChange *change, const Error *failure);

static int commit_first_update(Pool *pool, Error *error) {
    if (!pool->listed)
        return error_set(error, ERROR_NO_SUCH_EXECUTOR, "The executor '%s' has just been removed.",
                         pool->name);

    const SettingsUpdate *update = STAILQ_FIRST(pool->components.settings_updates);
    PoolRowChange *change;
    int r = settings_update_prepare(pool, &update->changes, update->reverts, &change, error);
    if (r < 0)
        return r;
    change->on_stored = on_update_stored;
    r = worker_check_commit_settings(change, error);
    if (r < 0)
        pool_row_change_free(change);
    return r;
}

static void start_next_update(Pool *pool) {
    for (Error error;
         !STAILQ_EMPTY(pool->components.settings_updates) && commit_first_update(pool, &error) < 0;)
        finish_first_update(pool, &error);
}

static void on_update_stored(PoolRowChange *change, const Error *failure) {
    Pool *pool = change->pool;
    Error error = {};
    if (!failure) {
        pool_config_set_runtime(&pool->config, &change->settings);
        pool_apply_settings(pool, &error);
        if (config_overrides_refresh(&pool->config, &manager_from_pool(pool)->config_warnings))
            LISTENERS_EMIT(&pool->registry->listeners, on_health_changed);
    }
    finish_first_update(pool, failure ?: &error);
    start_next_update(pool);
}

static int enqueue_update(Pool *pool, const Settings *changes, bool reverts, Completion completion,
                          Error *error) {
    int r = shared_config_check_memory(pool->config.shared, changes, NULL, error);
    if (r < 0)
        return r;

    _cleanup_(settings_clear) Settings copy = {};
    SettingsUpdate *update = settings_merge(&copy, changes) < 0 ? NULL : malloc(sizeof(SettingsUpdate));
    if (!update)
        return error_no_memory(error);
    *update =
        (SettingsUpdate){.changes = TAKE(copy, (Settings){}), .reverts = reverts, .completion = completion};
    shared_config_charge(pool->config.shared, &update->changes);

    STAILQ_INSERT_TAIL(pool->components.settings_updates, update, link);
    if (update == STAILQ_FIRST(pool->components.settings_updates))
        start_next_update(pool);
    return 0;
}

int pool_configure(Pool *pool, const Settings *settings, Completion completion, Error *error) {
    return enqueue_update(pool, settings, false, completion, error);
}

int pool_revert(Pool *pool, Completion completion, Error *error) {
    return enqueue_update(pool, &(Settings){}, true, completion, error);
}
