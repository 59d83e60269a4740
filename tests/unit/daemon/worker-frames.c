#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "basic/cleanup.h"
#include "contract/names.h"
#include "exec/worker-channel.h"

typedef struct Parsed {
    int result, status;
    size_t length;
    Error error;
} Parsed;

/* On a copy of the exact size, so that a sanitizer sees any read beyond it. */
static Parsed parse_header(const char *text, size_t size) {
    _cleanup_free_ char *copy = malloc(size ?: 1);
    assert_non_null(copy);
    Parsed parsed = {.status = -1, .length = SIZE_MAX};
    parsed.result =
        frame_parse_header(memcpy(copy, text, size), size, &parsed.status, &parsed.length, &parsed.error);
    if (parsed.result <= 0)
        assert_true(parsed.status == -1 && parsed.length == SIZE_MAX);
    assert_int_equal(parsed.result < 0, parsed.error.kind == ERROR_WORKER_FAILED);
    return parsed;
}

static void assert_header(int status, size_t length) {
    char frame[64];
    int size = snprintf(frame, sizeof(frame), "%d %zu\n12 34\n", status, length);
    int header_size = size - (int)strlen("12 34\n");

    for (int prefix_size = 0; prefix_size <= size; prefix_size++) {
        Parsed parsed = parse_header(frame, (size_t)prefix_size);
        assert_int_equal(parsed.result, prefix_size < header_size ? 0 : header_size);
        assert_true(prefix_size < header_size || (parsed.status == status && parsed.length == length));
    }
}

static void test_header_is_parsed_at_any_split(void **state) {
    assert_header(0, 0);
    assert_header(INT32_MAX, PAYLOAD_BYTES_MAX);

    unsigned seed = 1;
    for (int i = 0; i < 1000; i++)
        assert_header(rand_r(&seed) >> i % 31, (size_t)(rand_r(&seed) >> i % 29) % PAYLOAD_BYTES_MAX);
}

static void test_leading_zeroes_are_decimal(void **state) {
    Parsed parsed = parse_header("010 0019\n", 9);
    assert_int_equal(parsed.result, 9);
    assert_int_equal(parsed.status, 10);
    assert_int_equal(parsed.length, 19);
}

static void test_invalid_prefix_is_rejected_immediately(void **state) {
    static const char *const texts[] = {
        "h",
        "\n",
        " 0",
        "0\n",
        "0 \n",
        "0  5",
        "0\t5",
        "-1",
        "+0",
        "0 -5",
        "0 0x",
        "0 5 ",
        "0 5\r",
        "\xff",
        "2147483648 ",
        "18446744073709551616 ",
        "0 0000000000000000000000000000000000000000",
    };
    for (size_t i = 0; i < ELEMENTSOF(texts); i++) {
        Parsed parsed = parse_header(texts[i], strlen(texts[i]));
        assert_int_equal(parsed.result, -EPROTO);
        assert_non_null(strstr(parsed.error.message, "STATUS LENGTH"));
    }
}

static void test_length_above_the_limit_does_not_overflow(void **state) {
    static const char *const texts[] = {"0 16777217\n", "0 4294967297\n", "0 18446744073709551617\n"};
    for (size_t i = 0; i < ELEMENTSOF(texts); i++) {
        Parsed parsed = parse_header(texts[i], strlen(texts[i]));
        assert_int_equal(parsed.result, -EPROTO);
        assert_non_null(strstr(parsed.error.message, "limit"));
    }
}

static void test_accepted_header_is_two_numbers(void **state) {
    static const char alphabet[] = "000123789  \n\n-x";
    unsigned seed = 2, accepted = 0;
    for (int i = 0; i < 20000; i++) {
        char text[9] = "", *end;
        for (size_t offset = 0; offset < sizeof(text) - 1; offset++)
            text[offset] = alphabet[(size_t)rand_r(&seed) % strlen(alphabet)];

        Parsed parsed = parse_header(text, strlen(text));
        if (parsed.result <= 0)
            continue;
        accepted++;
        assert_int_equal(parsed.status, strtol(text, &end, 10));
        assert_int_equal(*end, ' ');
        assert_int_equal(parsed.length, strtol(end, &end, 10));
        assert_int_equal(*end, '\n');
        assert_int_equal(parsed.result, end + 1 - text);
    }
    assert_true(accepted > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_header_is_parsed_at_any_split),
        cmocka_unit_test(test_leading_zeroes_are_decimal),
        cmocka_unit_test(test_invalid_prefix_is_rejected_immediately),
        cmocka_unit_test(test_length_above_the_limit_does_not_overflow),
        cmocka_unit_test(test_accepted_header_is_two_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
