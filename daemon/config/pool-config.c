#include "pool-config.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "basic/strv.h"
#include "contract/names.h"
#include "settings-codec.h"

#define STRV_ENTRY_OVERHEAD_BYTES 32 /* the pointer and the malloc header */

/* Each string exists twice: in `settings`, and in an EffectiveSettings. */
static size_t get_memory_size(const Settings *settings) {
    size_t bytes = 0;
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        bytes += strlen(settings->values[id].text ?: "");
        STRV_FOREACH(entry, settings->values[id].strv)
            bytes += strlen(*entry) + STRV_ENTRY_OVERHEAD_BYTES;
    }
    return 2 * bytes;
}

int shared_config_check_memory(const SharedConfig *shared, const Settings *settings, const Settings *replaced,
                               Error *error) {
    size_t new_bytes = get_memory_size(settings), old_bytes = replaced ? get_memory_size(replaced) : 0;
    if (new_bytes > old_bytes && shared->memory_size + (new_bytes - old_bytes) > shared->memory_limit)
        return error_set(error, ERROR_LIMITS_EXCEEDED,
                         "The executors' settings are at the limit of %" PRIu64
                         " bytes of memory; revert or remove some.",
                         shared->memory_limit);
    return 0;
}

void shared_config_charge(SharedConfig *shared, const Settings *settings) {
    shared->memory_size += get_memory_size(settings);
}

void shared_config_release(SharedConfig *shared, const Settings *settings) {
    shared->memory_size -= get_memory_size(settings);
}

void pool_config_init(PoolConfig *config, SharedConfig *shared, const char *name, bool is_created) {
    *config = (PoolConfig){.shared = shared, .name = name, .is_created = is_created};
}

void pool_config_clear(PoolConfig *config) {
    config->shared->memory_size -= TAKE(config->memory_size, 0);
    settings_clear(&config->file);
    settings_clear(&config->runtime);
    free(TAKE_PTR(config->file_path));
}

int pool_config_load(PoolConfig *config, const ExecutorRow *row,
                     void (*on_corrupt)(const char *name, const Error *error)) {
    Error error;
    if (settings_decode(&row->settings, &config->runtime, &error) < 0 && on_corrupt)
        on_corrupt(config->name, &error);
    if (settings_decode(&row->file_settings, &config->file, &error) < 0 && on_corrupt)
        on_corrupt(config->name, &error);
    config->file_path = row->file_path ? strdup(row->file_path) : NULL;
    return row->file_path && !config->file_path ? -ENOMEM : 0;
}

void pool_config_set_file(PoolConfig *config, char *path, Settings *settings) {
    free(config->file_path);
    config->file_path = path;
    settings_clear(&config->file);
    config->file = TAKE(*settings, (Settings){});
    config->is_file_deleted = false;
}

void pool_config_set_runtime(PoolConfig *config, Settings *settings) {
    settings_clear(&config->runtime);
    config->runtime = TAKE(*settings, (Settings){});
}

void pool_config_mark_file_deleted(PoolConfig *config) {
    config->is_file_deleted = true;
}

bool pool_config_exchange_file_seen(PoolConfig *config, bool was_seen) {
    return TAKE(config->was_file_seen, was_seen);
}

void pool_config_update_memory_size(PoolConfig *config) {
    size_t bytes = get_memory_size(&config->file) + get_memory_size(&config->runtime);
    config->shared->memory_size += bytes - TAKE(config->memory_size, bytes);
}

int pool_config_resolve(const PoolConfig *config, const Settings *runtime, SettingSet changed,
                        EffectiveSettings **ret, Error *error) {
    SettingsSources sources = {config->name, config->shared->cpu_count, &config->file, runtime,
                               config->shared->system};
    return effective_settings_new(&sources, changed, ret, error);
}

const char *pool_config_get_origin(const PoolConfig *config, SettingId id) {
    if (settings_contain(&config->runtime, id))
        return "runtime";
    return settings_contain(&config->file, id) ? config->file.values[id].origin ?: config->file_path
                                               : "default";
}

bool pool_config_is_default(const PoolConfig *config) {
    return strcmp(config->name, DEFAULT_EXECUTOR) == 0;
}

bool pool_config_has_file(const PoolConfig *config) {
    return config->file_path && !config->is_file_deleted;
}
