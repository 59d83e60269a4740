/* The store: one SQLite file, with a writer thread, reader threads and a connection for the loop thread.
 *
 * This module owns them. A StoreChange or StoreQuery receives a connection, and passes it to the functions of
 * tasks.h, task-query.h, executors.h, dependencies.h and deleted-counts.h, which contain the SQL. */
#pragma once

#include "change.h"
#include "contract/errors.h"
#include "readers.h"

typedef struct Store Store;

/* A store is never freed. It rejects changes while its files or `output_path` are deleted or replaced. */
int store_open(const char *path, const char *output_path, LoopQueue *loop_queue, Store **ret, Error *error);

/* Waits for the current transaction, and commits nothing more. */
void store_close(Store *store);

/* Any thread. The first returns immediately. The second blocks, returns the change's result, and does not
 * dispatch its `event`. */
void store_commit(Store *store, StoreChange *change);
int store_commit_and_wait(Store *store, StoreChange *change);

/* Any thread. As store_commit(), but `change` may wait to share the flush of a later one.
 * store_flush() ends that wait, and returns immediately. */
void store_commit_deferred(Store *store, StoreChange *change);
void store_flush(Store *store);

/* Loop thread only. Reserves a position in the commit order, for a change that depends on what happens before
 * the second call. Nothing commits between the two calls. `change` may be NULL. */
void store_reserve_position(Store *store);
void store_commit_reserved(Store *store, StoreChange *change);

/* Both set `error` for a change with a negative `result`. The second is for a change that only waited for
 * earlier ones with `retry_on_error`, which are still being retried. */
int store_get_write_error(Store *store, Error *error);
void store_get_deferred_write_error(Store *store, Error *error);

/* `event` is posted when writes start to fail, and when they succeed again. */
void store_set_health_event(Store *store, LoopEvent *event);

/* For the handler of that event: copies the message of the last write's error, or "" if it succeeded. */
void store_get_failure(Store *store, char out[static ERROR_MESSAGE_MAX]);

/* The loop thread's connection, for reading single rows. */
Db *store_get_loop_db(Store *store);

/* Runs `query` on a reader thread. On failure its `event` is not dispatched. */
int store_submit_query(Store *store, StoreQuery *query, Error *error);
