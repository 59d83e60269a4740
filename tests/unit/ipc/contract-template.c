#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "basic/cleanup.h"
#include "contract/names.h"
#include "contract/template.h"

/* In these tests "|" ends a string of a nulstr. */
static Buffer make_nulstr(const char *text) {
    Buffer nulstr = {};
    assert_int_equal(nulstr_append(&nulstr, text, strlen(text)), 0);
    for (size_t i = 0; i < nulstr.size; i++)
        if (nulstr.data[i] == '|')
            nulstr.data[i] = '\0';
    return nulstr;
}

/* `second` may be NULL. */
static void assert_expands_to(const char *text, const char *first, const char *second, const char *expected) {
    _cleanup_(buffer_clear) Buffer template = make_nulstr(text), first_item = make_nulstr(first),
                                   second_item = make_nulstr(second ?: ""), argv = {};
    const Buffer items[] = {first_item, second_item};
    size_t item_count = second ? 2 : 1, size_bound = template_get_base_size(&template);
    Error error = {};
    assert_int_equal(template_check(&template, &error), 0);
    for (size_t i = 0; i < item_count; i++) {
        assert_int_equal(template_check_item(&template, &items[i], &error), 0);
        size_bound += template_get_item_size(&template, &items[i]);
    }
    assert_int_equal(template_expand(&template, items, item_count, 7, &argv, &error), 0);

    size_t size = argv.size + 2 * sizeof(char *);
    for (size_t i = 0; i + 1 < argv.size; i++)
        if (!argv.data[i]) {
            argv.data[i] = '|';
            size += sizeof(char *);
        }
    assert_string_equal(argv.data, expected);
    if (!strchr(text, 'g'))
        assert_in_range(size, 0, size_bound);
}

static void assert_item_is_rejected(const char *text, const char *fields, const char *expected) {
    _cleanup_(buffer_clear) Buffer template = make_nulstr(text), item = make_nulstr(fields);
    Error error = {};
    assert_int_equal(template_check_item(&template, &item, &error), -EINVAL);
    assert_ptr_equal(strstr(error.message, TEMPLATE_ITEM_SUBJECT), error.message);
    assert_non_null(strstr(error.message, expected));
}

static void test_modifiers(void **state) {
    const char *template = "x|{}|{.}|{/}|{//}|{/.}|{#}";
    assert_expands_to(template, "a/b.tar.gz", NULL, "x|a/b.tar.gz|a/b.tar|b.tar.gz|a|b.tar|7");
    assert_expands_to(template, ".rc", NULL, "x|.rc|.rc|.rc|.|.rc|7");
    assert_expands_to(template, "a.d/b/", NULL, "x|a.d/b/|a.d/b/|b|a.d|b|7");
    assert_expands_to(template, "/", NULL, "x|/|/|/|/|/|7");
    assert_expands_to(template, "", NULL, "x||||.||7");
}

static void test_indexes_select_fields(void **state) {
    assert_expands_to("x|{2/.}-{1}|{-1}|{-3}", "a|d/b.c|e", NULL, "x|b-a|e|a");
    assert_expands_to("x|<{2}>", "a|b", "c|d", "x|<b>|<d>");
}

static void test_argument_is_repeated_or_spliced(void **state) {
    assert_expands_to("x|<{}>|{#}", "a|b", "c", "x|<a>|<b>|<c>|7");
    assert_expands_to("x|{1}:{}", "a|b", NULL, "x|a:a|a:b");
    assert_expands_to("x|<{!s}>", "a|b", "c", "x|<a|b|c>");
    assert_expands_to("x|{1}:{!s}", "a|b", "c", "x|a:a|b|c:c");
}

static void test_group_index_counts_through_items(void **state) {
    assert_expands_to("x|{3!g}|{-1!g}|{1!g}", "a|b", "c|d", "x|c|d|a");
    assert_expands_to("x|{2!g}|{2!gd}|y{2!gd}", "a", NULL, "x||y");
}

static void test_other_text_is_literal(void **state) {
    assert_expands_to("x|{a}{0}{01}{-}{..}{!}{!z}{1234567}{{}}{", "i", NULL,
                      "x|{a}{0}{01}{-}{..}{!}{!z}{1234567}{i}{");
    assert_expands_to("x|{\\}{\\\\}", "{}", NULL, "x|{}{\\}");
    assert_expands_to("x|{}", "{#}", NULL, "x|{#}");
}

static void test_escaped_text_expands_to_itself(void **state) {
    const char *text = "{}{#}{1/.}{\\}{!s}${1}{a}{";
    _cleanup_(buffer_clear) Buffer escaped = {};
    assert_int_equal(template_escape(&escaped, text, strlen(text)), 0);
    assert_expands_to(escaped.data, "a", NULL, text);
}

static void test_invalid_templates_are_rejected(void **state) {
    const char *const texts[] = {"", "|a", "x|{1!s}", "x|{!g}", "x|{1!d}"};
    for (size_t i = 0; i < ELEMENTSOF(texts); i++) {
        _cleanup_(buffer_clear) Buffer template = make_nulstr(texts[i]);
        assert_int_equal(template_check(&template, &(Error){}), -EINVAL);
    }
    assert_int_equal(template_check(&(Buffer){}, &(Error){}), -EINVAL);
    assert_int_equal(template_check(&(Buffer){(char[]){"ab"}, 2}, &(Error){}), -EINVAL);
}

static void test_invalid_items_are_rejected(void **state) {
    assert_item_is_rejected("x|{3}", "a|b", "has 2 columns, but the command uses column 3");
    assert_item_is_rejected("x|{-2}", "a", "uses column -2");
    assert_item_is_rejected("x|d/{!p}", "", "is empty");
    assert_item_is_rejected("x|d/{2!p}", "a|", "has an empty field");
    assert_item_is_rejected("x|{!a}", "a[$(b)]", "arithmetic");
    assert_item_is_rejected("{}", "", "program's name");
    assert_expands_to("x|d/{1!p}", "a|", NULL, "x|d/a");
}

static void test_oversized_commands_are_rejected(void **state) {
    size_t limit = 32 * (size_t)getpagesize();
    _cleanup_free_ char *field = calloc(limit + 1, 1);
    assert_non_null(field);
    memset(field, 'a', limit);
    assert_item_is_rejected("x|{}", field, limit < NULSTR_BYTES_MAX ? "the kernel accepts" : "MiB");

    field[100000] = '\0';
    _cleanup_(buffer_clear) Buffer template = make_nulstr("x|{}"), argv = make_nulstr("kept");
    Buffer items[30];
    for (size_t i = 0; i < ELEMENTSOF(items); i++)
        items[i] = (Buffer){field, strlen(field) + 1};
    assert_int_equal(template_expand(&template, items, ELEMENTSOF(items), 1, &argv, &(Error){}), -EINVAL);
    assert_int_equal(argv.size, sizeof("kept"));
}

static void test_missing_part_of_path_fails_expansion(void **state) {
    _cleanup_(buffer_clear) Buffer template = make_nulstr("rm|d/{2!gp}"), item = make_nulstr("a"), argv = {};
    assert_int_equal(template_check_item(&template, &item, &(Error){}), 0);
    assert_int_equal(template_expand(&template, &item, 1, 1, &argv, &(Error){}), -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_modifiers),
        cmocka_unit_test(test_indexes_select_fields),
        cmocka_unit_test(test_argument_is_repeated_or_spliced),
        cmocka_unit_test(test_group_index_counts_through_items),
        cmocka_unit_test(test_other_text_is_literal),
        cmocka_unit_test(test_escaped_text_expands_to_itself),
        cmocka_unit_test(test_invalid_templates_are_rejected),
        cmocka_unit_test(test_invalid_items_are_rejected),
        cmocka_unit_test(test_oversized_commands_are_rejected),
        cmocka_unit_test(test_missing_part_of_path_fails_expansion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
