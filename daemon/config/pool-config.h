/* The sources of one executor's settings, and the memory limit that all executors' settings share. Loop
 * thread only. */
#pragma once

#include "effective-settings.h"
#include "store/executors.h"

typedef struct SharedConfig {
    bool system;
    uint32_t cpu_count;
    uint64_t memory_limit;
    size_t memory_size; /* bytes of all executors' settings, and of their pending updates */
} SharedConfig;

typedef struct PoolConfig {
    SharedConfig *shared;
    const char *name; /* borrowed */
    bool is_created;  /* by CreateExecutor */
    char *file_path;  /* NULL if it never had a file */
    bool is_file_deleted;
    bool was_file_seen; /* by the reload in progress */
    Settings file;
    Settings runtime;
    size_t memory_size; /* its part of shared->memory_size */
} PoolConfig;

/* LimitsExceeded if `settings`, in place of `replaced` (optional), would exceed shared->memory_limit. */
int shared_config_check_memory(const SharedConfig *shared, const Settings *settings, const Settings *replaced,
                               Error *error);
void shared_config_charge(SharedConfig *shared, const Settings *settings);
void shared_config_release(SharedConfig *shared, const Settings *settings);

void pool_config_init(PoolConfig *config, SharedConfig *shared, const char *name, bool is_created);
void pool_config_clear(PoolConfig *config);

/* Decodes the settings of `row`, and skips corrupt ones. `on_corrupt` (optional) gets their errors. Returns 0
 * or -ENOMEM. */
int pool_config_load(PoolConfig *config, const ExecutorRow *row,
                     void (*on_corrupt)(const char *name, const Error *error));

/* These take ownership of `path` (NULL for no file) and of the contents of `settings`. */
void pool_config_set_file(PoolConfig *config, char *path, Settings *settings);
void pool_config_set_runtime(PoolConfig *config, Settings *settings);

/* The file's settings stay in effect. */
void pool_config_mark_file_deleted(PoolConfig *config);

/* Sets `was_file_seen`, and returns its previous value. */
bool pool_config_exchange_file_seen(PoolConfig *config, bool was_seen);

/* Charges the current size of `file` and `runtime` to the shared limit. */
void pool_config_update_memory_size(PoolConfig *config);

/* Computes the effective settings with `runtime` in place of config->runtime; see effective_settings_new().
 */
int pool_config_resolve(const PoolConfig *config, const Settings *runtime, SettingSet changed,
                        EffectiveSettings **ret, Error *error);

/* Returns "runtime", "default", or the path of the file that assigns the setting. */
const char *pool_config_get_origin(const PoolConfig *config, SettingId id);

bool pool_config_is_default(const PoolConfig *config);
bool pool_config_has_file(const PoolConfig *config);
