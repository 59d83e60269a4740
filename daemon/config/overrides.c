#include "overrides.h"

#include <stdio.h>
#include <string.h>

#include "basic/strv.h"
#include "contract/names.h"
#include "parser.h"

#define HINT_PROGRAM "`executorctl"
#define HINT_FORMAT HINT_PROGRAM " revert %s`"

static void add_message(const PoolConfig *config, const char *origin, const char *cause, char ***messages) {
    Error text;
    error_format(&text, ERROR_INVALID_ARGS, "%s " HINT_FORMAT " discards the run-time settings.", cause,
                 config->name);
    config_add_message(messages, origin ?: config->file_path, 0, text.message);
}

static void report_value(const PoolConfig *config, SettingId id, const SettingValue *effective_value,
                         char ***messages) {
    const SettingInfo *info = &setting_table[id];
    const SettingValue *value = &config->file.values[id];

    /* A list may contain secrets, so its value is not printed. */
    _cleanup_(buffer_clear) Buffer in_file = {}, in_effect = {};
    Error cause;
    if (info->type == SETTING_TYPE_STRV || setting_format(&in_file, id, value) < 0 ||
        setting_format(&in_effect, id, effective_value) < 0)
        error_format(&cause, ERROR_INVALID_ARGS, "%s is overridden by a run-time setting.", info->key);
    else
        error_format(&cause, ERROR_INVALID_ARGS,
                     "%s=%.200s %s a run-time setting, so %s=%.200s is in effect.", info->key, in_file.data,
                     settings_contain(&config->runtime, id) ? "is overridden by" : "conflicts with",
                     info->key, in_effect.data);
    add_message(config, value->origin, cause.message, messages);
}

void config_overrides_report(const PoolConfig *config, char ***overrides, char ***conflicts) {
    _cleanup_(effective_settings_unrefp) EffectiveSettings *effective = NULL, *checked = NULL;
    Error error;
    if (!config->file_path ||
        pool_config_resolve(config, &config->runtime, (SettingSet){}, &effective, &error) < 0)
        return;

    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        const SettingValue *effective_value = &effective->settings.values[id];
        if (settings_contain(&config->file, id) && !setting_equal(&config->file.values[id], effective_value))
            report_value(config, id, effective_value,
                         settings_contain(&config->runtime, id) ? overrides : conflicts);
    }

    /* The only conflict that effective_settings_new() cannot resolve. */
    const SettingSet worker_user = {SETTING_MEMBER(WORKER_COMMAND), SETTING_MEMBER(USER)};
    if (pool_config_resolve(config, &config->runtime, worker_user, &checked, &error) < 0)
        add_message(config, NULL, error.message, conflicts);
}

bool config_overrides_refresh(const PoolConfig *config, char ***warnings) {
    if (!config->file_path)
        return false;

    char hint[sizeof(HINT_FORMAT) + NAME_BYTES_MAX];
    snprintf(hint, sizeof(hint), HINT_FORMAT, config->name);
    _cleanup_strv_free_ char **previous = TAKE_PTR(*warnings);
    STRV_FOREACH(warning, previous)
        if (!strstr(*warning, hint))
            strv_append(warnings, *warning);
    config_overrides_report(config, warnings, warnings);

    return !strv_equal(previous, *warnings);
}

const char *config_overrides_format(char out[static CONFIG_MESSAGE_MAX], const char *message, bool system) {
    const char *hint = system ? strstr(message, HINT_PROGRAM) : NULL;
    const char *rest = hint ? hint + strlen(HINT_PROGRAM) : message;
    snprintf(out, CONFIG_MESSAGE_MAX, "%.*s%s%s", (int)(rest - message), message, hint ? " --system" : "",
             rest);
    return out;
}
