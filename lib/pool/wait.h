/* Time, spinning and sleeping. Times are nanoseconds on the monotonic clock. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define NEVER UINT64_MAX

uint64_t clock_now_nsec(void);

/* from + usec, saturating at NEVER. */
uint64_t clock_add_usec(uint64_t from, uint64_t usec);

/* Busy-waits without touching shared memory. */
void busy_wait(uint64_t nsec);

/* The recent success of spinning. Zero-initialized; not shared between threads. */
typedef struct Spinner {
    unsigned misses;
    unsigned skips_left;
} Spinner;

/* Polls ready() for about the cost of a futex sleep and wake. After each miss it skips twice as many calls,
 * so spinning costs almost nothing at a low job rate or on a single CPU. */
bool spin_until(Spinner *spinner, bool (*ready)(void *arg), void *arg);

/* Sleeps while *word is expected, and may return early. False once the deadline has passed. */
bool wait_on_futex(_Atomic uint32_t *word, uint32_t expected, uint64_t deadline);

/* The word may have been freed by now: the kernel only uses its address, and all sleepers check again. */
void wake_futex(_Atomic uint32_t *word);

/* A futex on which one thread waits for a signal. The sender makes a system call only if that thread
 * sleeps. */
typedef _Atomic uint32_t Wakeup;

enum {
    WAKEUP_NONE,
    WAKEUP_SLEEPING,
    WAKEUP_RECHECK, /* check the pool's state again */
    WAKEUP_READY,   /* the job or outcome next to the Wakeup has been written */
};

/* Returns whether the caller must call wake_futex(). */
static inline bool wakeup_signal(Wakeup *wakeup, uint32_t value) {
    return atomic_exchange_explicit(wakeup, value, memory_order_release) == WAKEUP_SLEEPING;
}

static inline bool wakeup_is_ready(Wakeup *wakeup) {
    return atomic_load_explicit(wakeup, memory_order_acquire) == WAKEUP_READY;
}

bool wakeup_is_signalled(void *wakeup);
void wakeup_wait(Wakeup *wakeup, uint64_t deadline);
