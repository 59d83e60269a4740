#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "basic-random.h"
#include "basic/cleanup.h"
#include "basic/io.h"

static int create_file_with(const void *data, size_t size) {
    int fd = memfd_create("test", MFD_CLOEXEC);
    assert_int_equal(write_all(fd, data, size), 0);
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    return fd;
}

static void test_a_buffer_stays_terminated(void **state) {
    _cleanup_(buffer_clear) Buffer buffer = {};
    assert_int_equal(buffer_append(&buffer, NULL, 0), 0);
    assert_string_equal(buffer.data, "");
    assert_int_equal(buffer_append(&buffer, "abc", 2), 0);
    assert_int_equal(buffer_printf(&buffer, "%03d", 7), 0);
    assert_int_equal(buffer_reserve(&buffer, SIZE_MAX), -ENOMEM);
    assert_string_equal(buffer.data, "ab007");
    assert_int_equal(buffer.size, 5);
}

static void test_nulstr_keeps_empty_strings(void **state) {
    static const char *const strings[] = {"", "a b", "", ""};
    _cleanup_(buffer_clear) Buffer nulstr = {};
    assert_null(nulstr_next(&nulstr, NULL));
    for (size_t i = 0; i < ELEMENTSOF(strings); i++)
        assert_int_equal(nulstr_append(&nulstr, strings[i], strlen(strings[i])), 0);

    const char *string = NULL;
    for (size_t i = 0; i < ELEMENTSOF(strings); i++) {
        string = nulstr_next(&nulstr, string);
        assert_string_equal(string, strings[i]);
    }
    assert_null(nulstr_next(&nulstr, string));
}

static void test_read_to_end_enforces_its_limit(void **state) {
    static char text[200000];
    for (int round = 0; round < 10; round++) {
        size_t size = strlen(make_random_text(text, sizeof(text), NULL));
        _cleanup_close_ int fd = create_file_with(text, size), again = create_file_with(text, size);
        _cleanup_(buffer_clear) Buffer complete = {}, truncated = {};
        assert_int_equal(read_to_end(fd, size, &complete), 0);
        assert_string_equal(complete.data, text);
        assert_int_equal(read_to_end(again, size - 1, &truncated), -EFBIG);
    }
}

static void test_short_input_and_a_full_device_are_errors(void **state) {
    _cleanup_close_ int fd = create_file_with("abc", 3), full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    char data[2];
    assert_int_equal(read_exactly(fd, data, 2), 0);
    assert_memory_equal(data, "ab", 2);
    assert_int_equal(read_exactly(fd, data, 2), -ENODATA);
    assert_int_equal(write_all(full, data, 2), -ENOSPC);
}

static void test_making_directories(void **state) {
    char top[] = "/tmp/executord-XXXXXX";
    assert_non_null(mkdtemp(top));
    assert_int_equal(chdir(top), 0);

    struct stat status;
    assert_int_equal(make_directories("a//b/", 0700), 0);
    assert_int_equal(make_directories("a/b", 0700), 0);
    assert_int_equal(stat("a/b", &status), 0);
    assert_int_equal(status.st_mode, S_IFDIR | 0700);
    assert_int_equal(make_directories("/dev/null/a", 0700), -ENOTDIR);

    assert_int_equal(rmdir("a/b"), 0);
    assert_int_equal(rmdir("a"), 0);
    assert_int_equal(chdir("/"), 0);
    assert_int_equal(rmdir(top), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_buffer_stays_terminated),
        cmocka_unit_test(test_nulstr_keeps_empty_strings),
        cmocka_unit_test(test_read_to_end_enforces_its_limit),
        cmocka_unit_test(test_short_input_and_a_full_device_are_errors),
        cmocka_unit_test(test_making_directories),
    };
    srandom(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
