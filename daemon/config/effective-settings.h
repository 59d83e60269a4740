/* An executor's effective settings: the defaults, overridden by its files, overridden by run-time settings.
 */
#pragma once

#include <stdatomic.h>

#include "basic/cleanup.h"
#include "contract/settings.h"
#include "executor.h"

/* Immutable, so a pool thread can keep a reference while the executor is reconfigured. */
typedef struct EffectiveSettings {
    atomic_uint reference_count;
    Settings settings; /* every setting is present */
} EffectiveSettings;

typedef struct SettingsSources {
    const char *name; /* the executor's */
    uint32_t cpu_count;
    const Settings *file;
    const Settings *runtime;
    bool system;
} SettingsSources;

/* Conflicting settings are an error if one of them is in `changed`. Otherwise the run-time value wins. */
int effective_settings_new(const SettingsSources *sources, SettingSet changed, EffectiveSettings **ret,
                           Error *error);

EffectiveSettings *effective_settings_ref(EffectiveSettings *effective);
EffectiveSettings *effective_settings_unref(EffectiveSettings *effective);
DEFINE_CLEANUP(EffectiveSettings *, effective_settings_unref)

/* Returns the settings whose values differ. */
SettingSet effective_settings_diff(const EffectiveSettings *a, const EffectiveSettings *b);

/* Whether a warm worker that was started with `a` must be replaced under `b`. */
bool worker_settings_differ(const EffectiveSettings *a, const EffectiveSettings *b);

/* Initializes `config` with the sizes and policies of `effective`. */
void effective_settings_fill_config(const EffectiveSettings *effective, ExecutorConfig *config);

#define SETTING_OF(effective, name) ((effective)->settings.values[SETTING_##name])

static inline bool uses_warm_workers(const EffectiveSettings *effective) {
    return SETTING_OF(effective, WORKER_COMMAND).strv && SETTING_OF(effective, WORKER_COMMAND).strv[0];
}
