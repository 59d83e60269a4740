#include "pool.h"

#include <stdio.h>
#include <string.h>

static int pool_compare(const Pool *a, const Pool *b) {
    return strcmp(a->name, b->name);
}

RB_GENERATE(PoolTree, Pool, by_name, pool_compare)

Pool *pool_lookup(Registry *registry, const char *name) {
    Pool key;
    if ((size_t)snprintf(key.name, sizeof(key.name), "%s", name) >= sizeof(key.name))
        return NULL;
    return RB_FIND(PoolTree, &registry->pools.by_name, &key);
}

int pool_find(Registry *registry, const char *name, Pool **ret, Error *error) {
    Pool *pool = pool_lookup(registry, name);
    if (!pool || !pool->listed)
        return error_set(error, ERROR_NO_SUCH_EXECUTOR,
                         "There is no executor '%.80s'; `executorctl list` shows them, and `executorctl "
                         "create` makes one.",
                         name);
    *ret = pool;
    return 0;
}

int pool_check_new_name(Registry *registry, const char *name, Error *error) {
    int r = executor_name_check(name, error);
    if (r < 0)
        return r;
    if (pool_lookup(registry, name))
        return error_set(error, ERROR_EXECUTOR_EXISTS,
                         "The executor '%s' exists already; `executorctl set` changes it.", name);
    if (registry->pools.count >= POOLS_MAX)
        return error_set(error, ERROR_LIMITS_EXCEEDED, "There are %d executors already; remove some.",
                         POOLS_MAX);
    return 0;
}

void pool_init(Pool *pool, Registry *registry, const char *name, void (*on_destroy)(Pool *pool)) {
    *pool = (Pool){
        .registry = registry,
        .context = registry->context,
        .reference_count = 1,
        .on_destroy = on_destroy,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    snprintf(pool->name, sizeof(pool->name), "%s", name);
    RB_INSERT(PoolTree, &registry->pools.by_name, pool);
    registry->pools.count++;
}

Pool *pool_ref(Pool *pool) {
    pool->reference_count++;
    return pool;
}

static void on_destroy_event(LoopEvent *event) {
    Pool *pool = CONTAINER_OF(event, Pool, destroy_event);
    effective_settings_unref(pool->effective);
    pool->on_destroy(pool);
}

Pool *pool_unref(Pool *pool) {
    if (pool && --pool->reference_count == 0) {
        /* The executor has drained, but its last change event may still be in the loop queue. So the pool is
         * freed by an event behind that one. */
        pool->executor = executor_free(pool->executor);
        pool->destroy_event.dispatch = on_destroy_event;
        loop_queue_post(pool->context->loop_queue, &pool->destroy_event);
    }
    return NULL;
}

void pool_set_listed(Pool *pool, bool listed) {
    if (pool->listed == listed)
        return;
    pool->listed = true;
    LISTENERS_EMIT(&pool->registry->listeners, on_pool_listed, pool, listed);
    pool->listed = listed;
}

static int apply_deletion(StoreChange *change, Db *db) {
    return store_delete_executor(db, CONTAINER_OF(change, Pool, deletion)->name);
}

static void on_deletion_stored(LoopEvent *event) {
    Pool *pool = CONTAINER_OF(event, Pool, deletion.event);
    LISTENERS_EMIT(&pool->registry->listeners, on_pool_deleted, pool);
    pool_unref(pool);
}

void pool_retire(Pool *pool) {
    Registry *registry = pool->registry;
    pool_set_listed(pool, false);
    RB_REMOVE(PoolTree, &registry->pools.by_name, pool);
    registry->pools.count--;
    LISTENERS_EMIT(&registry->listeners, on_pool_retired, pool);
    pool->run_state = STORED_SHUTDOWN; /* so that `termination_waiters` are woken */
    if (pool->executor)
        executor_shutdown(pool->executor);

    pool->deletion =
        (StoreChange){.event.dispatch = on_deletion_stored, .apply = apply_deletion, .retry_on_error = true};
    store_commit(pool->context->store, &pool->deletion);
}

void pool_set_executor(Pool *pool, Executor *executor) {
    executor_free(TAKE(pool->executor, executor));
    pool_set_end_cause(pool, CAUSE_NONE);
    pool->is_drained = false;
    pool->registry->pools.open_count++;
    pool_ref(pool);
}

void pool_mark_drained(Pool *pool) {
    pool->is_drained = true;
}

void pool_close(Pool *pool) {
    PoolIndex *index = &pool->registry->pools;
    pool_unref(pool);
    if (--index->open_count == 0)
        waiters_wake(&index->drain_waiters, NULL);
}

void pool_set_run_state(Pool *pool, StoredRunState run_state, bool paused) {
    pool->run_state = run_state;
    pool->paused = paused;
}

void pool_set_end_cause(Pool *pool, TaskCause cause) {
    pthread_mutex_lock(&pool->lock);
    pool->end_cause = cause;
    pthread_mutex_unlock(&pool->lock);
}

void pool_set_blocked(Pool *pool, bool has_blocked_submissions) {
    pool->has_blocked_submissions = has_blocked_submissions;
}

EffectiveSettings *pool_exchange_settings_locked(Pool *pool, EffectiveSettings *effective) {
    return TAKE(pool->effective, effective);
}

void pools_mark_stopping(Registry *registry) {
    registry->pools.is_stopping = true;
}

int pools_check_not_stopping(const Registry *registry, Error *error) {
    if (registry->pools.is_stopping)
        return error_set(error, ERROR_SHUT_DOWN,
                         "The service is stopping; try again after it has restarted.");
    return 0;
}

int pool_check_running(const Pool *pool, Error *error) {
    int r = pools_check_not_stopping(pool->registry, error);
    if (r >= 0 && pool->run_state != STORED_RUNNING)
        return error_set(error, ERROR_SHUT_DOWN,
                         "The executor '%s' is shut down; `executorctl start %s` opens it again.", pool->name,
                         pool->name);
    return r;
}

bool pool_is_idle(const Pool *pool) {
    return !pool_has_work(pool) && !pool->has_blocked_submissions;
}

bool pool_is_ephemeral(const Pool *pool) {
    return SETTING_OF(pool->effective, EPHEMERAL).number && !pool_config_is_default(&pool->config) &&
           !pool_config_has_file(&pool->config);
}

bool pool_is_terminated(const Pool *pool) {
    return pool->run_state != STORED_RUNNING && pool->is_drained && pool->tasks.unfinished_count == 0;
}
