/* A change to an executor's row in the store, with its own copy of what it writes. */
#pragma once

#include "base/completion.h"
#include "core/pool.h"

typedef struct PoolRowChange PoolRowChange;
struct PoolRowChange {
    StoreChange change;
    Pool *pool;
    int (*save)(Db *db, const ExecutorRow *row);
    ExecutorRow row; /* owns its buffers and its path */

    /* Optional; called on the loop thread. `error` is NULL if the change was committed. */
    void (*on_stored)(PoolRowChange *change, const Error *error);
    Settings settings;
    Completion completion;
};

/* Returns NULL if out of memory. */
PoolRowChange *pool_row_change_new(Pool *pool, int (*save)(Db *db, const ExecutorRow *row));
PoolRowChange *pool_row_change_free(PoolRowChange *change);
DEFINE_CLEANUP(PoolRowChange *, pool_row_change_free)

/* Takes ownership of `change`. Without `on_stored` it is retried until it commits. */
void pool_row_change_commit(PoolRowChange *change);
