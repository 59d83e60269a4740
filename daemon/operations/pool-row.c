#include "pool-row.h"

static int apply_change(StoreChange *base, Db *db) {
    PoolRowChange *change = CONTAINER_OF(base, PoolRowChange, change);
    return change->save(db, &change->row);
}

static void on_change_stored(LoopEvent *event) {
    PoolRowChange *change = CONTAINER_OF(event, PoolRowChange, change.event);
    Error error;
    if (change->change.result < 0)
        store_get_write_error(change->pool->context->store, &error);
    if (change->on_stored)
        change->on_stored(change, change->change.result < 0 ? &error : NULL);
    pool_row_change_free(change);
}

PoolRowChange *pool_row_change_new(Pool *pool, int (*save)(Db *db, const ExecutorRow *row)) {
    PoolRowChange *change = malloc(sizeof(PoolRowChange));
    if (change)
        *change = (PoolRowChange){
            .change = {.event.dispatch = on_change_stored, .apply = apply_change},
            .pool = pool_ref(pool),
            .save = save,
            .row = {.name = pool->name, .created = pool->config.is_created},
        };
    return change;
}

PoolRowChange *pool_row_change_free(PoolRowChange *change) {
    if (!change)
        return NULL;
    buffer_clear(&change->row.settings);
    buffer_clear(&change->row.file_settings);
    free((char *)change->row.file_path);
    settings_clear(&change->settings);
    pool_unref(change->pool);
    free(change);
    return NULL;
}

void pool_row_change_commit(PoolRowChange *change) {
    change->change.retry_on_error = !change->on_stored;
    store_commit(change->pool->context->store, &change->change);
}
