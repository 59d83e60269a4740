#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "basic/io.h"
#include "basic/strv.h"
#include "config/overrides.h"
#include "config/parser.h"

#define CPU_COUNT 8

static SharedConfig shared;
static PoolConfig config;
static EffectiveSettings *effective;
static char **errors;

static int set_up_config(void **state) {
    shared = (SharedConfig){.cpu_count = CPU_COUNT, .memory_limit = 1000};
    pool_config_init(&config, &shared, "test", false);
    return 0;
}

static int tear_down_config(void **state) {
    pool_config_clear(&config);
    effective = effective_settings_unref(effective);
    errors = strv_free(errors);
    assert_int_equal(shared.memory_size, 0);
    return 0;
}

static void parse_text(ConfigFile *file, const char *text, bool is_drop_in) {
    char path[] = "/tmp/executord-test-XXXXXX";
    _cleanup_close_ int fd = mkstemp(path);
    assert_true(write_all(fd, text, strlen(text)) >= 0);
    config_parse_file(file, path, is_drop_in, &errors);
    unlink(path);
}

/* `drop_in` may be NULL. Returns whether the texts are valid. */
static bool load_file(const char *text, const char *drop_in) {
    ConfigFile file = {.name = config.name, .path = "test.conf", .is_valid = true};
    parse_text(&file, text, false);
    if (drop_in)
        parse_text(&file, drop_in, true);
    if (file.is_valid)
        config_check_consistency(&file, &errors);
    pool_config_set_file(&config, strdup(file.path), &file.settings);
    return file.is_valid;
}

static void set_runtime(const char *key, const char *value) {
    Settings settings = {};
    assert_true(settings_parse(&settings, key, value, &(Error){}) >= 0);
    pool_config_set_runtime(&config, &settings);
}

static int resolve_settings(SettingSet changed) {
    effective = effective_settings_unref(effective);
    return pool_config_resolve(&config, &config.runtime, changed, &effective, &(Error){});
}

static void assert_pool_sizes(uint64_t core_size, uint64_t maximum_size) {
    assert_int_equal(resolve_settings((SettingSet){}), 0);
    assert_int_equal(SETTING_OF(effective, CORE_POOL_SIZE).number, core_size);
    assert_int_equal(SETTING_OF(effective, MAXIMUM_POOL_SIZE).number, maximum_size);
}

static void test_pool_sizes_default_to_the_cpu_count(void **state) {
    assert_pool_sizes(CPU_COUNT, CPU_COUNT);
    assert_string_equal(pool_config_get_origin(&config, SETTING_CORE_POOL_SIZE), "default");
    set_runtime("MaximumPoolSize", "2");
    assert_pool_sizes(2, 2);
}

static void test_runtime_overrides_the_file_with_a_warning(void **state) {
    assert_true(load_file("[Executor]\nCorePoolSize=2 # comment\n", NULL));
    assert_pool_sizes(2, 2);
    set_runtime("CorePoolSize", "3");
    assert_pool_sizes(3, 3);
    assert_string_equal(pool_config_get_origin(&config, SETTING_CORE_POOL_SIZE), "runtime");

    _cleanup_strv_free_ char **warnings = NULL;
    assert_true(config_overrides_refresh(&config, &warnings));
    assert_false(config_overrides_refresh(&config, &warnings));
    assert_int_equal(strv_length(warnings), 1);
}

static void test_conflict_is_an_error_only_for_a_changed_setting(void **state) {
    assert_true(load_file("[Executor]\nMaximumPoolSize=2\n", NULL));
    set_runtime("CorePoolSize", "4");
    assert_true(resolve_settings(config.runtime.present) < 0);
    assert_pool_sizes(4, 4);
}

static void test_drop_in_unsets_values_and_extends_lists(void **state) {
    assert_true(load_file("[Executor]\nCorePoolSize=2\nEnvironment=A=1\n",
                          "[Executor]\nCorePoolSize=\nEnvironment=B=2\n"));
    assert_pool_sizes(CPU_COUNT, CPU_COUNT);
    assert_int_equal(strv_length(SETTING_OF(effective, ENVIRONMENT).strv), 2);
}

static void test_each_error_names_its_line(void **state) {
    assert_false(load_file("[Executor]\nNice=100\n\nUnknown=1\nWorkingDirectory=~/data\n", NULL));
    assert_int_equal(strv_length(errors), 3);
    assert_non_null(strstr(errors[0], ":2: "));
    assert_non_null(strstr(errors[1], ":4: "));
    assert_non_null(strstr(errors[2], ":5: "));
}

static void test_system_only_setting_is_rejected_in_the_user_service(void **state) {
    set_runtime("AllowUsers", "nobody");
    assert_true(resolve_settings(config.runtime.present) < 0);
    shared.system = true;
    assert_int_equal(resolve_settings(config.runtime.present), 0);
}

static void test_only_worker_settings_replace_workers(void **state) {
    assert_int_equal(resolve_settings((SettingSet){}), 0);
    _cleanup_(effective_settings_unrefp) EffectiveSettings *defaults = effective_settings_ref(effective);
    set_runtime("QueueCapacity", "5");
    assert_int_equal(resolve_settings((SettingSet){}), 0);
    assert_false(worker_settings_differ(defaults, effective));
    set_runtime("Nice", "5");
    assert_int_equal(resolve_settings((SettingSet){}), 0);
    assert_true(worker_settings_differ(defaults, effective));
}

static void test_memory_limit_counts_only_growth(void **state) {
    set_runtime("WorkingDirectory", "/data");
    pool_config_update_memory_size(&config);
    shared.memory_limit = shared.memory_size;
    assert_true(shared_config_check_memory(&shared, &config.runtime, NULL, &(Error){}) < 0);
    assert_int_equal(shared_config_check_memory(&shared, &config.runtime, &config.runtime, &(Error){}), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_pool_sizes_default_to_the_cpu_count, set_up_config,
                                        tear_down_config),
        cmocka_unit_test_setup_teardown(test_runtime_overrides_the_file_with_a_warning, set_up_config,
                                        tear_down_config),
        cmocka_unit_test_setup_teardown(test_conflict_is_an_error_only_for_a_changed_setting, set_up_config,
                                        tear_down_config),
        cmocka_unit_test_setup_teardown(test_drop_in_unsets_values_and_extends_lists, set_up_config,
                                        tear_down_config),
        cmocka_unit_test_setup_teardown(test_each_error_names_its_line, set_up_config, tear_down_config),
        cmocka_unit_test_setup_teardown(test_system_only_setting_is_rejected_in_the_user_service,
                                        set_up_config, tear_down_config),
        cmocka_unit_test_setup_teardown(test_only_worker_settings_replace_workers, set_up_config,
                                        tear_down_config),
        cmocka_unit_test_setup_teardown(test_memory_limit_counts_only_growth, set_up_config,
                                        tear_down_config),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
