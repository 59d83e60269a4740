/* Group commit: the queue of changes, and the choice of the thread that commits them.
 *
 * That is the writer thread, or a thread in store_writer_submit_and_wait() that finds the connection free,
 * which saves two wakeups. While such threads are active the writer thread polls the queue, so that a change
 * with `has_followup` need not wake it. */
#pragma once

#include "commit.h"

typedef struct StoreWriter StoreWriter;

/* Starts the writer thread. Borrows `committer` until store_writer_stop(). Returns 0 or a negative errno. */
int store_writer_start(Committer *committer, LoopQueue *loop_queue, StoreWriter **ret);

/* Waits for the current transaction, and commits nothing more. `writer` is not freed: other threads may still
 * submit changes. */
void store_writer_stop(StoreWriter *writer);

/* These implement the store_commit() family; see store.h. */
void store_writer_submit(StoreWriter *writer, StoreChange *change);
void store_writer_submit_deferred(StoreWriter *writer, StoreChange *change);
void store_writer_flush(StoreWriter *writer);
int store_writer_submit_and_wait(StoreWriter *writer, StoreChange *change);
void store_writer_reserve_position(StoreWriter *writer);
void store_writer_submit_reserved(StoreWriter *writer, StoreChange *change);
