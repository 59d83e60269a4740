#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>

#include "basic-random.h"
#include "basic/argv.h"
#include "basic/io.h"
#include "basic/strv.h"

#define SPECIAL_CHARACTERS "ab '\"\\$`\n\t*~#;&|<>(){}!=-\xe9"

static void assert_argv_equal(char *const *argv, char *const *expected) {
    assert_int_equal(strv_length(argv), strv_length(expected));
    STRV_FOREACH(argument, expected)
        assert_string_equal(*argv++, *argument);
}

static void assert_splits_into(const char *text, char *const *expected) {
    _cleanup_strv_free_ char **argv = NULL;
    assert_int_equal(argv_split(text, &argv), 0);
    assert_argv_equal(argv, expected);
}

static char **make_random_argv(long count) {
    char **argv = NULL, argument[8];
    while (count-- > 0)
        assert_int_equal(strv_append(&argv, make_random_text(argument, sizeof(argument),
                                                             count % 4 ? SPECIAL_CHARACTERS : NULL)),
                         0);
    return argv;
}

static void test_splitting(void **state) {
    assert_splits_into(" \t\r\n", NULL);
    assert_splits_into("a b c", (char *[]){"a", "b", "c", NULL});
    assert_splits_into("'' a\\ b 'c'\"d\"", (char *[]){"", "a b", "cd", NULL});
    assert_splits_into("$HOME * '\\n' \"\\n\\\"\\$\"", (char *[]){"$HOME", "*", "\\n", "\\n\"$", NULL});
}

static void test_unfinished_quoting_is_refused(void **state) {
    char **argv = NULL;
    assert_int_equal(argv_split("a 'b", &argv), -EINVAL);
    assert_int_equal(argv_split("a \"b\\", &argv), -EINVAL);
    assert_int_equal(argv_split("a \\", &argv), -EINVAL);
    assert_null(argv);
}

static void test_plain_arguments_are_not_quoted(void **state) {
    _cleanup_(buffer_clear) Buffer text = {};
    assert_int_equal(argv_join(&text, (char *[]){"gzip", "-9", "a/b.txt", "", "it's", NULL}), 0);
    assert_string_equal(text.data, "gzip -9 a/b.txt '' 'it'\\''s'");
}

static void test_join_and_split_round_trip(void **state) {
    for (int round = 0; round < ROUNDS; round++) {
        _cleanup_strv_free_ char **argv = make_random_argv(random() % 5);
        _cleanup_(buffer_clear) Buffer text = {};
        assert_int_equal(argv_join(&text, argv), 0);
        assert_splits_into(text.data, argv);
    }
}

static void test_a_shell_parses_joined_arguments(void **state) {
    _cleanup_strv_free_ char **argv = make_random_argv(ROUNDS);
    _cleanup_(buffer_clear) Buffer command = {}, output = {};
    assert_int_equal(buffer_printf(&command, "printf '%%s\\0' "), 0);
    assert_int_equal(argv_join(&command, argv), 0);

    FILE *shell = popen(command.data, "re"); /* NOLINT(cert-env33-c): the shell is the reference */
    assert_non_null(shell);
    assert_int_equal(read_to_end(fileno(shell), SIZE_MAX, &output), 0);
    assert_int_equal(pclose(shell), 0);

    const char *printed = NULL;
    STRV_FOREACH(argument, argv) {
        printed = nulstr_next(&output, printed);
        assert_non_null(printed);
        assert_string_equal(printed, *argument);
    }
    assert_null(nulstr_next(&output, printed));
}

static void test_a_copy_owns_its_strings(void **state) {
    _cleanup_strv_free_ char **argv = make_random_argv(3), **copy = NULL;
    assert_int_equal(strv_copy(argv, &copy), 0);
    assert_argv_equal(argv, copy);
    assert_ptr_not_equal(copy[0], argv[0]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_splitting),
        cmocka_unit_test(test_unfinished_quoting_is_refused),
        cmocka_unit_test(test_plain_arguments_are_not_quoted),
        cmocka_unit_test(test_join_and_split_round_trip),
        cmocka_unit_test(test_a_shell_parses_joined_arguments),
        cmocka_unit_test(test_a_copy_owns_its_strings),
    };
    srandom(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
