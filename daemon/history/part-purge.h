/* Deletes the parts of batches that have been cleaned or have expired. It runs on a reader thread, after
 * purge_run() has deleted the tasks. */
#pragma once

#include "core/registry.h"
#include "purge.h"

/* Returns as purge_run(). */
int part_purge_run(PurgeRequest *request, Db *db, Error *error);

/* On the loop thread afterwards, also after a failure: unregisters the deleted parts. */
void part_purge_finish(const PurgeRequest *request, Registry *registry);
