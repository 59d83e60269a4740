/* The writing connection: commits a batch of changes in one transaction, and handles a full or failing disk.
 * One thread uses it at a time. */
#pragma once

#include "change.h"
#include "disk-reserve.h"
#include "files.h"
#include "health.h"

typedef struct Committer {
    const char *path; /* this and the next two are borrowed */
    const StoreFiles *files;
    StoreHealth *health;
    Db *db;
    DiskReserve reserve;
} Committer;

/* Creates or migrates the store at `path` if needed. `files` is first read at the first commit. Call
 * committer_close() also after a failure. */
int committer_open(Committer *committer, const char *path, const StoreFiles *files, StoreHealth *health,
                   Error *error);
void committer_close(Committer *committer);

/* `batch` is a list of StoreChange. Sets the `result` of each, and returns 0; or returns a negative errno if
 * none was committed. With an empty batch it only tests whether writing works again. */
int committer_commit_batch(Committer *committer, LoopEventList *batch);

/* For when no change has arrived for some time: truncates the write-ahead log and frees caches. Returns false
 * if it should be called again. */
bool committer_run_maintenance(Committer *committer);

/* Checkpoints and truncates the write-ahead log, which closing does only if no reader has it open. */
void committer_checkpoint(Committer *committer);
