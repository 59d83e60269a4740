#include "pool-lifecycle.h"

#include <string.h>

#include "base/log.h"
#include "history/clean.h"
#include "pool-factory.h"
#include "pool-row.h"
#include "reload.h"
#include "run-state.h"
#include "settings-update.h"

static void on_created(PoolRowChange *change, const Error *failure) {
    Pool *pool = change->pool;
    if (failure) {
        pool_retire(pool);
    } else {
        log_executor(LOG_INFO, pool->name, "Created.");
        pool_set_listed(pool, true);
        history_start(pool);
    }
    completion_invoke(change->completion, failure);
}

int pool_create(Manager *manager, const char *name, const Settings *settings, Completion completion,
                Error *error) {
    if (manager->registry.pools.count >= POOLS_MAX && !pool_lookup(&manager->registry, name))
        history_evict_ephemeral_pool(&manager->history);

    Pool *pool;
    int r = shared_config_check_memory(&manager->config, settings, NULL, error);
    if (r >= 0)
        r = pool_factory_create(manager, name, true, &pool, error);
    if (r < 0)
        return r;

    _cleanup_(pool_row_change_freep) PoolRowChange *change = NULL;
    r = settings_update_prepare(pool, settings, false, &change, error);
    if (r >= 0) {
        pool_config_set_runtime(&pool->config, &change->settings);
        r = pool_open(pool, error);
    }
    if (r < 0) {
        pool_retire(pool);
        return r;
    }

    change->on_stored = on_created;
    change->completion = completion;
    pool_row_change_commit(TAKE_PTR(change));
    return 0;
}

typedef struct Removal {
    Pool *pool;
    Completion completion;
    uint64_t deleted_count;
} Removal;

static void on_history_deleted(void *userdata, const Error *failure) {
    _cleanup_free_ Removal *removal = userdata;
    Pool *pool = removal->pool;
    if (failure) {
        pool_set_listed(pool, true);
        completion_invoke(removal->completion, failure);
        return;
    }
    log_executor(LOG_INFO, pool->name, "Removed.");
    pool_retire(pool);

    /* A reload during the removal found a file with this name, which defines a new executor. */
    Error error;
    if (pool_config_has_file(&pool->config))
        manager_reload(manager_from_pool(pool), &error);
    if (storage_sync(pool->context->store, removal->completion, &error) < 0)
        completion_invoke(removal->completion, &error);
}

int pool_remove(Pool *pool, Completion completion, Error *error) {
    if (pool_config_is_default(&pool->config))
        return error_set(error, ERROR_BUSY,
                         "The executor '%s' always exists; `executorctl revert` resets it.", pool->name);
    if (pool_config_has_file(&pool->config))
        return error_set(error, ERROR_BUSY, "The executor '%s' comes from %s; delete that and reload.",
                         pool->name, pool->config.file_path);
    if (!pool_is_idle(pool))
        return error_set(error, ERROR_BUSY,
                         "The executor '%s' has unfinished tasks; wait for them, or cancel them with "
                         "`executorctl shutdown --now --wait %s`.",
                         pool->name, pool->name);

    _cleanup_(task_filter_clear) TaskFilter filter = {.executor = strdup(pool->name)};
    _cleanup_free_ Removal *removal = malloc(sizeof(Removal));
    if (!removal || !filter.executor)
        return error_no_memory(error);
    *removal = (Removal){.pool = pool, .completion = completion};

    int r = history_clean(&manager_from_pool(pool)->history, &filter, &removal->deleted_count,
                          (Completion){on_history_deleted, removal}, error);
    if (r < 0)
        return r;
    TAKE_PTR(removal);
    pool_set_listed(pool, false);
    return 0;
}
