/* Performs a reload on pools that are never opened, with the run-time settings read directly from the store.
 */

#include "config-check.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "basic/strv.h"
#include "config/files.h"
#include "config/overrides.h"
#include "host-check.h"
#include "pool-factory.h"
#include "pool-settings.h"

static int load_executor(const ExecutorRow *row, void *manager) {
    Pool *pool;
    Error error;

    /* Like the daemon, this skips corrupt rows and settings. */
    if (pool_factory_create(manager, row->name, row->created, &pool, &error) >= 0) {
        pool_config_load(&pool->config, row, NULL);
        pool_apply_settings(pool, &error);
    }
    return 0;
}

static int load_stored_settings(Manager *manager) {
    _cleanup_(buffer_clear) Buffer path = {};
    int r = buffer_printf(&path, "%s/store.db", manager->context.state_path);
    if (r < 0 || (access(path.data, F_OK) < 0 && errno == ENOENT))
        return r;

    _cleanup_(db_closep) Db *db = NULL;
    if (db_open(path.data, false, &db) < 0 || store_load_executors(db, load_executor, manager) < 0) {
        Error error;
        error_format(&error, ERROR_STORAGE, "Cannot read the run-time settings: %s.",
                     db_get_error_message(db));
        config_add_message(&manager->config_errors, path.data, 0, error.message);
    }
    return 0;
}

static void check_on_host(Pool *pool, const ConfigFile *file) {
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        Error error;
        if (!settings_contain(&pool->config.file, id) || settings_contain(&pool->config.runtime, id) ||
            host_check_setting(pool->context, pool->effective, id, &error) >= 0)
            continue;
        error_format(&error, error.kind, "%s: %s", setting_table[id].key, error.message);
        config_add_message(&manager_from_pool(pool)->config_errors, pool->config.file.values[id].origin,
                           file->lines[id], error.message);
    }
}

static int check_file(ConfigFile *file, void *userdata, Error *error) {
    Manager *manager = userdata;
    if (!file->is_valid)
        return 0;

    Pool *pool = pool_lookup(&manager->registry, file->name);
    int r = shared_config_check_memory(&manager->config, &file->settings, pool ? &pool->config.file : NULL,
                                       error);
    if (r >= 0 && !pool)
        r = pool_factory_create(manager, file->name, false, &pool, error);
    if (r < 0)
        return r;

    char *path = strdup(file->path);
    if (!path)
        return error_no_memory(error);
    pool_config_set_file(&pool->config, path, &file->settings);
    r = pool_apply_settings(pool, error);
    if (r < 0)
        return r;
    config_overrides_report(&pool->config, &manager->config_warnings, &manager->config_errors);
    check_on_host(pool, file);
    return 0;
}

static void print_messages(char *const *messages, bool system) {
    char text[CONFIG_MESSAGE_MAX];
    STRV_FOREACH(message, messages)
        fprintf(stderr, "%s\n", config_overrides_format(text, *message, system));
}

int config_check_run(bool system) {
    static Manager manager;
    Error error;
    if (manager_init(&manager, system, &error) < 0) {
        log_error("%s", error.message);
        return EXIT_FAILURE;
    }
    if (load_stored_settings(&manager) < 0) {
        log_error("Out of memory.");
        return EXIT_FAILURE;
    }
    pool_factory_create(&manager, DEFAULT_EXECUTOR, false, &(Pool *){NULL}, &(Error){});

    int file_count = config_files_read(manager.context.config_path, system, check_file, &manager,
                                       &manager.config_errors, &manager.config_warnings);
    print_messages(manager.config_errors, system);
    print_messages(manager.config_warnings, system);
    if (file_count < 0 || manager.config_errors)
        return EXIT_FAILURE;
    printf("%d file%s in %s/executors.d, with no errors.\n", file_count, file_count == 1 ? "" : "s",
           manager.context.config_path);
    return EXIT_SUCCESS;
}
