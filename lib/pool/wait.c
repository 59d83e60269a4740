#include "wait.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NSEC_PER_SEC 1000000000U
#define SPIN_NSEC 20000
#define MAX_MISSES 8

uint64_t clock_now_nsec(void) {
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

uint64_t clock_add_usec(uint64_t from, uint64_t usec) {
    return usec < (NEVER - from) / 1000 ? from + usec * 1000 : NEVER;
}

static void relax_cpu(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

void busy_wait(uint64_t nsec) {
    for (uint64_t end = clock_now_nsec() + nsec; clock_now_nsec() < end;)
        relax_cpu();
}

bool spin_until(Spinner *spinner, bool (*ready)(void *arg), void *arg) {
    if (ready(arg))
        return true;
    if (spinner->skips_left > 0) {
        spinner->skips_left--;
        return false;
    }

    for (uint64_t end = clock_now_nsec() + SPIN_NSEC; clock_now_nsec() < end; relax_cpu())
        if (ready(arg)) {
            spinner->misses /= 2;
            return true;
        }

    spinner->skips_left = (1U << spinner->misses) - 1;
    if (spinner->misses < MAX_MISSES)
        spinner->misses++;
    return false;
}

bool wait_on_futex(_Atomic uint32_t *word, uint32_t expected, uint64_t deadline) {
    /* The system call counts in longs, whatever the size of time_t. */
    struct {
        long sec, nsec;
    } until = {(long)(deadline / NSEC_PER_SEC), (long)(deadline % NSEC_PER_SEC)};
    bool timed = deadline / NSEC_PER_SEC < INT_MAX;

    return syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected, timed ? &until : NULL, NULL,
                   FUTEX_BITSET_MATCH_ANY) == 0 ||
           errno != ETIMEDOUT;
}

void wake_futex(_Atomic uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

bool wakeup_is_signalled(void *wakeup) {
    return atomic_load_explicit((Wakeup *)wakeup, memory_order_acquire) >= WAKEUP_RECHECK;
}

void wakeup_wait(Wakeup *wakeup, uint64_t deadline) {
    uint32_t expected = WAKEUP_NONE;

    atomic_compare_exchange_strong(wakeup, &expected, WAKEUP_SLEEPING);
    while (!wakeup_is_signalled(wakeup) && wait_on_futex(wakeup, WAKEUP_SLEEPING, deadline))
        ;
}
