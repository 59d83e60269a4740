/* Puts a pool's settings into effect. Loop thread only. */
#pragma once

#include "core/pool.h"

/* Recomputes pool->effective from pool->config. If the pool has an executor, reconfigures that and emits
 * on_settings_changed. */
int pool_apply_settings(Pool *pool, Error *error);

/* Stores and applies the settings of the pool's file, and takes their contents. `path` is NULL for no file.
 */
int pool_set_file(Pool *pool, const char *path, Settings *settings, Error *error);

/* Outdates the warm workers, so that each is replaced before its next request. */
void pool_renew_workers(Pool *pool);
