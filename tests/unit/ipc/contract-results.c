#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <signal.h>

#include "basic-random.h"
#include "basic/text.h"
#include "contract/errors.h"
#include "contract/task-state.h"

static void test_each_error_has_its_own_name_and_number(void **state) {
    for (ErrorKind kind = ERROR_NONE + 1; kind < ERROR_KIND_COUNT; kind++) {
        assert_int_equal(error_kind_from_bus_name(error_get_bus_name(kind)), kind);
        for (ErrorKind other = ERROR_NONE; other < kind; other++)
            assert_int_not_equal(error_get_errno(kind), error_get_errno(other));
    }
    assert_string_equal(error_get_bus_name(ERROR_REJECTED), "org.executord.Error.Rejected");
    assert_int_equal(error_kind_from_bus_name("org.example.Error.Rejected"), ERROR_FAILED);
}

static void test_a_message_can_wrap_the_last(void **state) {
    Error error = {};
    assert_int_equal(error_set(&error, ERROR_BUSY, "a\n%s", "\xe9"), -EBUSY);
    assert_int_equal(error_set(&error, ERROR_INVALID_ARGS, "file: %s", error.message), -EINVAL);
    assert_string_equal(error.message, "file: a\\n\\xe9");
}

static void test_any_message_can_be_sent(void **state) {
    for (int round = 0; round < ROUNDS / 10; round++) {
        char text[2 * ERROR_MESSAGE_MAX];
        Error error;
        error_format(&error, ERROR_FAILED, "%s", make_random_text(text, sizeof(text), NULL));
        assert_true(text_is_bus_string(error.message, strlen(error.message)));
    }
}

static void test_exit_statuses(void **state) {
    assert_int_equal(task_get_exit_status(TASK_RUNNING, -1, 0), -1);
    assert_int_equal(task_get_exit_status(TASK_FAILED, 3, 0), 3);
    assert_int_equal(task_get_exit_status(TASK_FAILED, -1, SIGTERM), 143);
    assert_int_equal(task_get_exit_status(TASK_TIMED_OUT, -1, SIGTERM), 124);
    assert_int_equal(task_get_exit_status(TASK_CANCELLED, -1, SIGTERM), 125);
    assert_int_equal(task_get_exit_status(TASK_DISCARDED, -1, 0), 75);
}

static void test_only_success_exits_zero(void **state) {
    for (TaskState task = 0; task < TASK_STATE_COUNT; task++)
        for (int code = -1; code <= 512; code++)
            assert_int_equal((uint8_t)task_get_exit_status(task, code, 0) == 0, task == TASK_SUCCEEDED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_error_has_its_own_name_and_number),
        cmocka_unit_test(test_a_message_can_wrap_the_last),
        cmocka_unit_test(test_any_message_can_be_sent),
        cmocka_unit_test(test_exit_statuses),
        cmocka_unit_test(test_only_success_exits_zero),
    };
    srandom(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
