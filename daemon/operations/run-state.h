/* An executor's run states. A change takes effect immediately, even while the store cannot be written, since
 * pausing or stopping tasks may be the only way to free disk space. `completion` is invoked once the change
 * is committed. Loop thread only. */
#pragma once

#include "base/completion.h"
#include "core/pool.h"

typedef struct PoolTermination {
    Pool *pool;
    LoopEvent event; /* posted when the executor has terminated */
} PoolTermination;

void pool_termination_init(PoolTermination *termination, Pool *pool);

/* Creates a new executor for `pool`. */
int pool_open(Pool *pool, Error *error);

int pool_start(Pool *pool, Completion completion, Error *error);
int pool_pause(Pool *pool, Completion completion, Error *error);
int pool_resume(Pool *pool, Completion completion, Error *error);
int pool_shutdown(Pool *pool, Completion completion, Error *error);

/* Appends to `ids` the uint64_t ids of the tasks that never started. */
int pool_shutdown_now(Pool *pool, Buffer *ids, Completion completion, Error *error);

/* Applies the stored run state, after recovery has restored the tasks. */
void pool_restore_run_state(Pool *pool);

/* For a stop of the service: ends the running tasks, and leaves the others in the store. */
void pool_halt(Pool *pool);
