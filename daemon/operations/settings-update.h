/* Configure and Revert. An update takes effect once it is committed, and only then is the next one merged, so
 * an update that the store rejects has no effect. Loop thread only. */
#pragma once

#include "pool-row.h"

/* The first update is in progress. */
typedef STAILQ_HEAD(SettingsUpdateQueue, SettingsUpdate) SettingsUpdateQueue;

void settings_update_queue_init(SettingsUpdateQueue *queue, Pool *pool);

/* Validates the run-time settings of `pool` (none if `reverts`) merged with `changes`, and returns the row
 * change that stores them. */
int settings_update_prepare(Pool *pool, const Settings *changes, bool reverts, PoolRowChange **ret,
                            Error *error);

/* For invalid settings, `completion` may be invoked within the call. */
int pool_configure(Pool *pool, const Settings *settings, Completion completion, Error *error);
int pool_revert(Pool *pool, Completion completion, Error *error);
