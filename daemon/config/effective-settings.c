#include "effective-settings.h"

#include <inttypes.h>
#include <string.h>

#include "contract/names.h"

static int resolve_pool_sizes(Settings *settings, const SettingsSources *sources, SettingSet changed,
                              Error *error) {
    uint64_t *core = &settings->values[SETTING_CORE_POOL_SIZE].number;
    uint64_t *maximum = &settings->values[SETTING_MAXIMUM_POOL_SIZE].number;
    bool has_core = settings_contain(settings, SETTING_CORE_POOL_SIZE);

    if (!has_core)
        *core = sources->cpu_count;
    if (!settings_contain(settings, SETTING_MAXIMUM_POOL_SIZE))
        *maximum = *core ?: 1;
    if (*core <= *maximum)
        return 0;

    if (has_core && (changed.contains[SETTING_CORE_POOL_SIZE] || changed.contains[SETTING_MAXIMUM_POOL_SIZE]))
        return error_set(error, ERROR_INVALID_ARGS,
                         "CorePoolSize (%" PRIu64 ") cannot be above MaximumPoolSize (%" PRIu64
                         "); change both at once.",
                         *core, *maximum);
    if (settings_contain(sources->runtime, SETTING_CORE_POOL_SIZE))
        *maximum = *core;
    else
        *core = *maximum;
    return 0;
}

static int resolve_keep_alive(Settings *settings, const SettingsSources *sources, SettingSet changed,
                              Error *error) {
    uint64_t *allows_core_timeout = &settings->values[SETTING_ALLOW_CORE_THREAD_TIME_OUT].number;
    uint64_t *keep_alive = &settings->values[SETTING_KEEP_ALIVE_TIME].number;

    if (!settings_contain(settings, SETTING_ALLOW_CORE_THREAD_TIME_OUT))
        *allows_core_timeout = strcmp(sources->name, DEFAULT_EXECUTOR) == 0;
    if (!*allows_core_timeout || *keep_alive > 0)
        return 0;

    if (changed.contains[SETTING_ALLOW_CORE_THREAD_TIME_OUT] || changed.contains[SETTING_KEEP_ALIVE_TIME])
        return error_set(error, ERROR_INVALID_ARGS,
                         "AllowCoreThreadTimeOut needs a KeepAliveTime above 0; change both at once.");
    if (settings_contain(sources->runtime, SETTING_ALLOW_CORE_THREAD_TIME_OUT))
        *keep_alive = setting_table[SETTING_KEEP_ALIVE_TIME].initial;
    else
        *allows_core_timeout = false;
    return 0;
}

static int check_users(const EffectiveSettings *effective, bool system, SettingSet changed, Error *error) {
    if (system && (changed.contains[SETTING_WORKER_COMMAND] || changed.contains[SETTING_USER]) &&
        uses_warm_workers(effective) && setting_equal(&SETTING_OF(effective, USER), &(SettingValue){}))
        return error_set(
            error, ERROR_INVALID_ARGS,
            "In the system service WorkerCommand needs User, the account that the workers run as.");

    for (SettingId id = 0; !system && id < SETTING_COUNT; id++)
        if (setting_table[id].is_system_only && changed.contains[id] &&
            !setting_equal(&effective->settings.values[id], &(SettingValue){}))
            return error_set(error, ERROR_INVALID_ARGS,
                             "%s is for the system service; this one serves its own user alone.",
                             setting_table[id].key);
    return 0;
}

int effective_settings_new(const SettingsSources *sources, SettingSet changed, EffectiveSettings **ret,
                           Error *error) {
    _cleanup_(effective_settings_unrefp) EffectiveSettings *effective = calloc(1, sizeof(EffectiveSettings));
    if (!effective)
        return error_no_memory(error);
    effective->reference_count = 1;

    Settings *settings = &effective->settings;
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        settings->values[id].number = setting_table[id].initial;
    if (settings_merge(settings, sources->file) < 0 || settings_merge(settings, sources->runtime) < 0)
        return error_no_memory(error);

    int r = resolve_pool_sizes(settings, sources, changed, error);
    if (r >= 0)
        r = resolve_keep_alive(settings, sources, changed, error);
    if (r >= 0)
        r = check_users(effective, sources->system, changed, error);
    if (r < 0)
        return r;

    for (SettingId id = 0; id < SETTING_COUNT; id++)
        settings->present.contains[id] = true;
    *ret = TAKE_PTR(effective);
    return 0;
}

EffectiveSettings *effective_settings_ref(EffectiveSettings *effective) {
    effective->reference_count++;
    return effective;
}

EffectiveSettings *effective_settings_unref(EffectiveSettings *effective) {
    if (effective && --effective->reference_count == 0) {
        settings_clear(&effective->settings);
        free(effective);
    }
    return NULL;
}

SettingSet effective_settings_diff(const EffectiveSettings *a, const EffectiveSettings *b) {
    SettingSet difference = {};
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        difference.contains[id] = !setting_equal(&a->settings.values[id], &b->settings.values[id]);
    return difference;
}

bool worker_settings_differ(const EffectiveSettings *a, const EffectiveSettings *b) {
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].restarts_workers &&
            !setting_equal(&a->settings.values[id], &b->settings.values[id]))
            return true;
    return false;
}

void effective_settings_fill_config(const EffectiveSettings *effective, ExecutorConfig *config) {
    static const ExecutorGrowth growths[] = {
        [GROWTH_AUTO] = EXECUTOR_GROWTH_AUTO,
        [GROWTH_QUEUE_FIRST] = EXECUTOR_GROWTH_QUEUE_FIRST,
        [GROWTH_THREADS_FIRST] = EXECUTOR_GROWTH_THREADS_FIRST,
    };
    static const ExecutorPolicy policies[] = {
        [POLICY_ABORT] = EXECUTOR_POLICY_ABORT,     [POLICY_CALLER_RUNS] = EXECUTOR_POLICY_CALLER_RUNS,
        [POLICY_DISCARD] = EXECUTOR_POLICY_DISCARD, [POLICY_DISCARD_OLDEST] = EXECUTOR_POLICY_DISCARD_OLDEST,
        [POLICY_BLOCK] = EXECUTOR_POLICY_BLOCK,
    };

    executor_config_init(config);
    config->core_pool_size = (uint32_t)SETTING_OF(effective, CORE_POOL_SIZE).number;
    config->maximum_pool_size = (uint32_t)SETTING_OF(effective, MAXIMUM_POOL_SIZE).number;
    config->queue_capacity = (uint32_t)SETTING_OF(effective, QUEUE_CAPACITY).number;
    config->keep_alive_usec = SETTING_OF(effective, KEEP_ALIVE_TIME).number;
    config->allow_core_thread_timeout = SETTING_OF(effective, ALLOW_CORE_THREAD_TIME_OUT).number;
    config->growth = growths[SETTING_OF(effective, GROWTH).number];
    config->rejection_policy = policies[SETTING_OF(effective, REJECTION_POLICY).number];
}
