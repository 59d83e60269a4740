/* The background threads for queries that read many rows, each with its own connection. */
#pragma once

#include "base/loop-queue.h"
#include "db.h"
#include "executor.h"
#include "files.h"

typedef struct StoreReaders {
    const char *path; /* this and the next two are borrowed */
    const StoreFiles *files;
    LoopQueue *loop_queue;
    Executor *executor;
} StoreReaders;

typedef struct StoreQuery StoreQuery;

struct StoreQuery {
    LoopEvent event; /* dispatched on the loop thread after `run` */

    /* Called on a reader thread. It may call store_commit_and_wait(). */
    int (*run)(StoreQuery *query, Db *db);
    Error error; /* set if `run` failed */

    const StoreReaders *readers; /* private to readers.c */
};

/* Threads start on demand. Returns 0 or a negative errno. */
int store_readers_init(StoreReaders *readers, const char *path, const StoreFiles *files,
                       LoopQueue *loop_queue);
void store_readers_clear(StoreReaders *readers);

/* On failure `query->event` is not dispatched. */
int store_readers_submit(const StoreReaders *readers, StoreQuery *query, Error *error);

/* Sets `error` for the negative result `r` of a read on `db`, and returns a negative errno. */
int store_set_read_error(Db *db, int r, Error *error);
