/* The executor of a map: -j, and the temporary executors. */
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "basic/strv.h"
#include "connection/reply.h"
#include "contract/names.h"
#include "contract/settings.h"
#include "executor.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "map.h"
#include "options/global-options.h"
#include "options/pattern.h"

#define TEMPORARY_PREFIX "map-"

/* Marks a pool created inside a task of the default executor, so that deeper maps detect the nesting. */
#define NESTED_SUFFIX "-nested"

static uint32_t count_cpus(void) {
    ExecutorConfig defaults;
    executor_config_init(&defaults);
    return defaults.core_pool_size;
}

/* As in GNU parallel, a relative value is rounded up, and is at least 1. */
const char *parse_jobs_option(const Option *option, const char *value) {
    bool is_count = pattern_matches("^[0-9]{1,9}$", value);
    double count = strtod(value, NULL);
    if (is_count ? count > POOL_SIZE_MAX
                 : !pattern_matches("^([-+][0-9]{1,9}|[0-9]{1,9}(\\.[0-9]+)?%)$", value))
        return "an integer from 1 to 10000, 0 for no limit, or relative to the CPUs: 50%, +2 or -1";
    if (is_count)
        count = count > 0 ? count : POOL_SIZE_MAX;
    else
        count = strchr(value, '%') ? count_cpus() * count / 100 : count_cpus() + count;
    count = MAX(MIN(count, POOL_SIZE_MAX), 1);
    *(JobCount *)option->target = (JobCount){(uint32_t)count + (count > (uint32_t)count), !is_count};
    return NULL;
}

const char *get_generated_name(void) {
    static char name[16];
    if (!*name)
        snprintf(name, sizeof(name), TEMPORARY_PREFIX "%08" PRIx32, arc4random());
    return name;
}

/* A temporary pool is removed once every item has succeeded. Without a client that prints the output, it
 * keeps its whole history. */
static void append_temporary_settings(const Map *map, char ***settings) {
    check_oom(strv_append(settings, "Ephemeral=yes"));
    if (map->options.detach)
        check_oom(strv_append(settings, "HistoryLimit=infinity"));
}

static int configure_sized_pool(Map *map, bool exists) {
    char size[64];
    snprintf(size, sizeof(size), "CorePoolSize=%" PRIu32, map->options.jobs.count);
    _cleanup_strv_free_ char **settings = NULL;
    check_oom(strv_copy((char *[]){size, "AllowCoreThreadTimeOut=yes", NULL}, &settings));
    append_temporary_settings(map, &settings);
    return (exists ? executor_client_configure : executor_client_create)(map->client, map->executor, settings,
                                                                         executor_blocking(NULL));
}

static int copy_pool(Map *map, const char *original) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_get_executor(map->client, original, executor_blocking(&reply));
    if (r != 0)
        return r;

    _cleanup_strv_free_ char **settings = NULL;
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        const ExecutorSetting *setting = &reply->executors->settings[id];
        _cleanup_(buffer_clear) Buffer line = {};
        check_oom(buffer_printf(&line, "%s=%s", setting->key, setting->text));
        check_oom(strv_append(&settings, line.data));
    }
    append_temporary_settings(map, &settings);
    return executor_client_create(map->client, map->executor, settings, executor_blocking(NULL));
}

/* It exists already if the reply to an earlier call was lost. */
static int create_temporary_pool(Map *map) {
    int r = map->options.jobs.count ? configure_sized_pool(map, false)
                                    : copy_pool(map, global.executor ?: DEFAULT_EXECUTOR);
    map->has_created_pool = true;
    return r == -EEXIST ? 0 : r;
}

int pool_restore(Map *map) {
    return map->has_created_pool ? create_temporary_pool(map) : 0;
}

/* Inside such a task, every slot may be held by a task that waits for this map, which would deadlock. */
static bool is_nested_in_default(void) {
    const char *name = uses_system_service() ? "" : getenv("EXECUTOR_NAME") ?: "";
    return strcmp(name, DEFAULT_EXECUTOR) == 0 || fnmatch(TEMPORARY_PREFIX "*" NESTED_SUFFIX, name, 0) == 0;
}

/* Retries and further items run in the executor of the earlier run. A temporary one is created again. */
static int select_earlier_pool(Map *map, const char *earlier) {
    map->executor = check_alloc(strdup(earlier));
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_get_executor(map->client, earlier, executor_blocking(&reply));
    if (r == -ENXIO && fnmatch(TEMPORARY_PREFIX "*", earlier, 0) == 0)
        return map->source || map->totals.total > 0 ? create_temporary_pool(map) : 0;
    if (r != 0)
        return r == -ENXIO ? 0 : r;
    if (global.executor && strcmp(global.executor, earlier) != 0)
        return print_error("These tasks belong to the executor '%s'. Leave out -e.", earlier);
    if (map->options.jobs.count && !reply->executors->settings[SETTING_EPHEMERAL].number)
        return print_error(
            "These tasks belong to the executor '%s'. Leave out -j, and size it with `executorctl set`.",
            earlier);
    return map->options.jobs.count ? configure_sized_pool(map, true) : 0;
}

int pool_select(Map *map, const char *earlier) {
    if (map->options.jobs.is_relative && global.connection.host)
        return print_usage_error(
            "With --host, -j must be a number, since the CPUs there are not known here.");
    free(TAKE_PTR(map->executor));
    if (earlier)
        return select_earlier_pool(map, earlier);
    bool is_nested = !global.executor && !map->options.detach && is_nested_in_default();
    if (!map->options.jobs.count && !is_nested) {
        map->executor = check_alloc(strdup(global.executor ?: DEFAULT_EXECUTOR));
        return 0;
    }
    check_oom(asprintf(&map->executor, "%s%s", get_generated_name(), is_nested ? NESTED_SUFFIX : ""));
    return create_temporary_pool(map);
}
