#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "basic-random.h"
#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/units.h"

#define SENTINEL 12345

typedef struct Case {
    const char *text;
    uint64_t value;
    int result;
} Case;

static void check_cases(int (*parse)(const char *, uint64_t *), const Case *cases) {
    for (const Case *c = cases; c->text; c++) {
        uint64_t value = SENTINEL;
        int r = parse(c->text, &value);
        if (r != c->result || value != (r < 0 ? SENTINEL : c->value))
            fail_msg("'%s' gave %d and %ju", c->text, r, (uintmax_t)value);
    }
}

static void test_time_spans(void **state) {
    static const Case cases[] = {
        {"0", 0},
        {"90", 90000000},
        {" 500MS\r\n", 500000},
        {"1h 30min", 5400000000},
        {"1h30m", 5400000000},
        {"1.5 hours", 5400000000},
        {".25s", 250000},
        {"0.0000019", 1},
        {"2w", 1209600000000},
        {"Infinity", UINT64_MAX},
        {"18446744073709551614us", UINT64_MAX - 1},
        {"18446744073709551616us", .result = -ERANGE},
        {"18446744073710s", .result = -ERANGE},
        {"18446744073709551615us 1us", .result = -ERANGE},
        {"", .result = -EINVAL},
        {".", .result = -EINVAL},
        {"s", .result = -EINVAL},
        {"-1s", .result = -EINVAL},
        {"1h 30", .result = -EINVAL},
        {"1 2s", .result = -EINVAL},
        {"1,5s", .result = -EINVAL},
        {"3 fortnights", .result = -EINVAL},
        {"infinity 1s", .result = -EINVAL},
        {},
    };
    check_cases(parse_timespan, cases);
}

static void test_sizes(void **state) {
    static const Case cases[] = {
        {"512", 512},
        {"64k", 65536},
        {"1.5 GiB", 1610612736},
        {"2TB", 2199023255552},
        {"infinity", UINT64_MAX},
        {"16777216T", .result = -ERANGE},
        {"5s", .result = -EINVAL},
        {"0x10", .result = -EINVAL},
        {},
    };
    check_cases(parse_size, cases);
}

static void test_integers(void **state) {
    int64_t value = 0;
    assert_int_equal(parse_integer(" -20 ", -20, 19, &value), 0);
    assert_int_equal(value, -20);
    assert_int_equal(parse_integer("010", -20, 19, &value), 0);
    assert_int_equal(parse_integer("20", -20, 19, &value), -ERANGE);
    assert_int_equal(parse_integer("9223372036854775808", 0, INT64_MAX, &value), -ERANGE);
    assert_int_equal(parse_integer("", 0, 9, &value), -EINVAL);
    assert_int_equal(parse_integer("1.0", 0, 9, &value), -EINVAL);
    assert_int_equal(value, 10);
}

static void test_booleans(void **state) {
    static const char *const strings[] = {"no", "yes", "False", "TRUE", " off", "on\r", "0", "1"};
    bool value;
    for (size_t i = 0; i < ELEMENTSOF(strings); i++) {
        assert_int_equal(parse_boolean(strings[i], &value), 0);
        assert_int_equal(value, i % 2);
    }
    assert_int_equal(parse_boolean("", &value), -EINVAL);
    assert_int_equal(parse_boolean("ye", &value), -EINVAL);
    assert_int_equal(parse_boolean("yes true", &value), -EINVAL);
}

static void test_formats(void **state) {
    char text[UNITS_TEXT_MAX];
    assert_string_equal(format_timespan(text, 0), "0");
    assert_string_equal(format_timespan(text, 90500000), "1min 30s 500ms");
    assert_string_equal(format_timespan(text, 30 * USEC_PER_DAY), "30d");
    assert_string_equal(format_timespan(text, USEC_INFINITY), "infinity");
    assert_string_equal(format_size(text, 1610612736), "1536M");
    assert_string_equal(format_size(text, 1025), "1025B");
}

static void test_format_and_parse_round_trip(void **state) {
    char text[UNITS_TEXT_MAX];
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t value = make_random_number() << random() % 44, read;
        assert_int_equal(parse_timespan(format_timespan(text, value), &read), 0);
        assert_int_equal(read, value);
        assert_int_equal(parse_size(format_size(text, value), &read), 0);
        assert_int_equal(read, value);
    }
}

static void test_time_arithmetic_saturates(void **state) {
    assert_int_equal(usec_add(2, 3), 5);
    assert_int_equal(usec_add(USEC_INFINITY - 1, 2), USEC_INFINITY);
    assert_int_equal(usec_sub(2, 3), 0);
    assert_int_equal(deadline_after(USEC_INFINITY), USEC_INFINITY);
    assert_int_equal(timespec_from_usec(2000003).tv_sec, 2);
    assert_int_equal(timespec_from_usec(2000003).tv_nsec, 3000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_time_spans),
        cmocka_unit_test(test_sizes),
        cmocka_unit_test(test_integers),
        cmocka_unit_test(test_booleans),
        cmocka_unit_test(test_formats),
        cmocka_unit_test(test_format_and_parse_round_trip),
        cmocka_unit_test(test_time_arithmetic_saturates),
    };
    srandom(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
