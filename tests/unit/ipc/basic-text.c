#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <systemd/sd-bus.h>

#include "basic-random.h"
#include "basic/cleanup.h"
#include "basic/text.h"
#include "unconnected-bus.h"

/* Bytes at the edges of UTF-8's ranges, so that random strings are often nearly valid. */
#define BOUNDARY_BYTES "a\x7f\x80\x8f\x90\x9f\xa0\xaf\xb7\xbe\xbf\xc0\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5"

static const char *escape_text(const char *text, size_t out_size) {
    static char out[64];
    return text_escape(out, out_size, text, strlen(text));
}

static void test_decoding(void **state) {
    uint32_t c;
    assert_int_equal(utf8_decode("\xf0\x9f\x98\x80", 4, &c), 4);
    assert_int_equal(c, 0x1f600);
    assert_int_equal(utf8_decode("\xf0\x9f\x98\x80", 3, &c), 0);
    assert_false(text_is_bus_string("a\0b", 3));
}

static void test_bus_strings_are_those_that_sd_bus_reads(void **state) {
    unsigned accepted = 0;
    for (int round = 0; round < 10 * ROUNDS; round++) {
        char text[5];
        const char *read;
        make_random_text(text, sizeof(text), BOUNDARY_BYTES);
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *message = create_message();
        int r = sd_bus_message_append(message, "s", text);
        if (r >= 0)
            r = sd_bus_message_read(seal_and_rewind(message), "s", &read);
        assert_int_equal(text_is_bus_string(text, strlen(text)), r > 0);
        accepted += r > 0 && (text[0] & 0x80);
    }
    assert_true(accepted > 100);
}

static void test_escapes(void **state) {
    assert_string_equal(escape_text("caf\xc3\xa9 \xe9", 64), "caf\xc3\xa9 \\xe9");
    assert_string_equal(escape_text("\n\t\r\x1b[2J\x7f", 64), "\\n\\t\\r\\x1b[2J\\x7f");
    assert_string_equal(escape_text("\xc2\x9b", 64), "\\xc2\\x9b");
    assert_string_equal(escape_text((const char[]){'\xe2', '\x80', '\xae', 0}, 64), "\\xe2\\x80\\xae");
}

static void test_escaping_cuts_between_characters(void **state) {
    assert_string_equal(escape_text("a\xc3\xa9", 1), "");
    assert_string_equal(escape_text("a\xc3\xa9", 3), "a");
    assert_string_equal(escape_text("a\x01", 5), "a");
    assert_string_equal(escape_text("a\x01", 6), "a\\x01");
}

static void test_escaped_text_is_whole_and_printable(void **state) {
    for (int round = 0; round < ROUNDS; round++) {
        char text[16], safe[128], again[128];
        size_t size = strlen(make_random_text(text, sizeof(text), round % 2 ? BOUNDARY_BYTES : NULL));
        text_escape(safe, 4 * size + 1, text, size);
        assert_string_equal(text_escape(again, sizeof(again), text, size), safe);
        assert_string_equal(text_escape(again, sizeof(again), safe, strlen(safe)), safe);
        assert_true(text_is_bus_string(safe, strlen(safe)));
        for (const char *p = safe; *p; p++)
            assert_true((unsigned char)*p >= ' ' && *p != 0x7f);
    }
}

static void test_lookup(void **state) {
    static const char *const names[] = {"discard", "discard-oldest"};
    assert_int_equal(text_lookup(names, 2, "Discard-Oldest"), 1);
    assert_int_equal(text_lookup(names, 2, "disc"), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_decoding),
        cmocka_unit_test(test_bus_strings_are_those_that_sd_bus_reads),
        cmocka_unit_test(test_escapes),
        cmocka_unit_test(test_escaping_cuts_between_characters),
        cmocka_unit_test(test_escaped_text_is_whole_and_printable),
        cmocka_unit_test(test_lookup),
    };
    srandom(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
