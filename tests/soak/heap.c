/* Preloaded into the daemon, this counts the heap in use in the file $HEAP_COUNTS. The resident size would
 * include memory that malloc() caches for reuse, which varies by more than a slow leak adds. */
#include <fcntl.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct HeapCounters {
    _Atomic int64_t bytes, blocks;
} HeapCounters;

static HeapCounters initial_counters, *heap = &initial_counters;

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *pointer, size_t size) __asm__("__libc_realloc");
void *real_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void real_free(void *pointer) __asm__("__libc_free");

__attribute__((constructor)) static void map_counters(void) {
    const char *path = getenv("HEAP_COUNTS");
    if (!path)
        return;

    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (write(fd, &initial_counters, sizeof(HeapCounters)) < 0)
        abort();
    heap = mmap(NULL, sizeof(HeapCounters), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (heap == MAP_FAILED)
        abort();
    close(fd);
    unsetenv("HEAP_COUNTS"); /* so that runners do not write to the file */
}

static void *account_block(void *pointer, int sign) {
    if (pointer) {
        heap->bytes += sign * (int64_t)malloc_usable_size(pointer);
        heap->blocks += sign;
    }
    return pointer;
}

void *malloc(size_t size) {
    return account_block(real_malloc(size), 1);
}

void *calloc(size_t nmemb, size_t size) {
    return account_block(real_calloc(nmemb, size), 1);
}

void *aligned_alloc(size_t alignment, size_t size) {
    return account_block(real_memalign(alignment, size), 1);
}

void *realloc(void *ptr, size_t size) {
    void *new_pointer = real_realloc(account_block(ptr, -1), size);
    account_block(new_pointer || size == 0 ? new_pointer : ptr, 1);
    return new_pointer;
}

void free(void *ptr) {
    real_free(account_block(ptr, -1));
}
