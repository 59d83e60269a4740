/* Structs that end at an inaccessible page, so that reading or writing past them crashes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static inline void *copy_before_guard_page(const void *data, size_t size) {
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert_ptr_not_equal(pages, MAP_FAILED);
    assert_int_equal(mprotect(pages + page_size, page_size, PROT_NONE), 0);
    return memcpy(pages + page_size - size, data, size);
}

#define GUARDED(type, ...) ((type *)copy_before_guard_page(&(type){__VA_ARGS__}, sizeof(type)))
