/* LD_PRELOAD library that simulates memory and pid exhaustion. $FAILURE_INJECTOR names a file that holds a
 * FailureInjector, which the test modifies while the program runs. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

typedef struct FailureInjector {
    _Atomic uint64_t seed;
    _Atomic uint64_t allocation_one_in; /* one allocation in this many fails; 0 for none */
    _Atomic uint64_t spawn_one_in;      /* the same for new threads and processes */
    _Atomic uint64_t failure_count;     /* injected so far */
    _Atomic uint64_t failure_count_max;
} FailureInjector;

static FailureInjector *injector;

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *pointer, size_t size) __asm__("__libc_realloc");

/* Unsets LD_PRELOAD, so that child processes such as runners are unaffected. */
__attribute__((constructor)) static void map_injector(void) {
    int fd = open(getenv("FAILURE_INJECTOR") ?: "", O_RDWR | O_CLOEXEC);
    injector = mmap(NULL, sizeof(FailureInjector), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (injector == MAP_FAILED)
        abort();
    close(fd);
    unsetenv("LD_PRELOAD");
}

static bool should_inject_fault(uint64_t one_in) {
    if (one_in == 0 || injector->failure_count >= injector->failure_count_max)
        return false;
    uint64_t hash = ++injector->seed * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    if ((hash >> 32) % one_in != 0)
        return false;
    injector->failure_count++;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) {
    return injector && should_inject_fault(injector->allocation_one_in) ? NULL : real_malloc(size);
}

void *calloc(size_t nmemb, size_t size) {
    return injector && should_inject_fault(injector->allocation_one_in) ? NULL : real_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size) {
    return injector && should_inject_fault(injector->allocation_one_in) ? NULL : real_realloc(ptr, size);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*routine)(void *), void *arg) {
    return should_inject_fault(injector->spawn_one_in) ? EAGAIN
                                                       : REAL(pthread_create)(thread, attr, routine, arg);
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attrp, char *const argv[], char *const envp[]) {
    return should_inject_fault(injector->spawn_one_in)
               ? EAGAIN
               : REAL(posix_spawn)(pid, path, actions, attrp, argv, envp);
}
