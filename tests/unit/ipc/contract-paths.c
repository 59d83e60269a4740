#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "basic/cleanup.h"
#include "contract/paths.h"

static void assert_path(Directory directory, bool system, const char *expected) {
    _cleanup_free_ char *path = NULL;
    assert_int_equal(directory_get_path(directory, system, &path), 0);
    assert_string_equal(path, expected);
}

static void test_absolute_xdg_variables_override_home(void **state) {
    setenv("HOME", "/home/a", 1);
    setenv("XDG_CONFIG_HOME", "/config", 1);
    setenv("XDG_STATE_HOME", "state", 1);
    assert_path(DIRECTORY_CONFIG, false, "/config/executord");
    assert_path(DIRECTORY_STATE, false, "/home/a/.local/state/executord");
    unsetenv("XDG_CONFIG_HOME");
    assert_path(DIRECTORY_CONFIG, false, "/home/a/.config/executord");
}

static void test_the_system_service_ignores_xdg_variables(void **state) {
    setenv("XDG_CONFIG_HOME", "/config", 1);
    assert_path(DIRECTORY_CONFIG, true, "/etc/executord");
    assert_path(DIRECTORY_STATE, true, "/var/lib/executord");
    assert_path(DIRECTORY_RUNTIME, true, "/run/executord");
}

static void test_runtime_directory_falls_back_to_state(void **state) {
    char runtime[] = "/tmp/executord-XXXXXX";
    _cleanup_free_ char *path = NULL;
    assert_non_null(mkdtemp(runtime));
    setenv("XDG_RUNTIME_DIR", runtime, 1);
    setenv("XDG_STATE_HOME", "/state", 1);
    assert_int_equal(get_user_runtime_path(&path), 0);
    assert_string_equal(path, runtime);

    assert_int_equal(rmdir(runtime), 0);
    assert_path(DIRECTORY_RUNTIME, false, "/state/executord/run");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_absolute_xdg_variables_override_home),
        cmocka_unit_test(test_the_system_service_ignores_xdg_variables),
        cmocka_unit_test(test_runtime_directory_falls_back_to_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
