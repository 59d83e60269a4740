/* Times are microseconds. Deadlines use CLOCK_MONOTONIC, so that setting the clock moves none. */
#pragma once

#include <stdint.h>
#include <time.h>

#define USEC_INFINITY UINT64_MAX
#define USEC_PER_MSEC UINT64_C(1000)
#define USEC_PER_SEC UINT64_C(1000000)
#define USEC_PER_MINUTE (60 * USEC_PER_SEC)
#define USEC_PER_HOUR (60 * USEC_PER_MINUTE)
#define USEC_PER_DAY (24 * USEC_PER_HOUR)

static inline uint64_t now_usec(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * USEC_PER_SEC + (uint64_t)now.tv_nsec / 1000;
}

/* Saturates at USEC_INFINITY. */
static inline uint64_t usec_add(uint64_t a, uint64_t b) {
    return a > USEC_INFINITY - b ? USEC_INFINITY : a + b;
}

/* Saturates at 0. */
static inline uint64_t usec_sub(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

static inline uint64_t deadline_after(uint64_t usec) {
    return usec_add(now_usec(CLOCK_MONOTONIC), usec);
}

static inline struct timespec timespec_from_usec(uint64_t usec) {
    return (struct timespec){.tv_sec = (time_t)(usec / USEC_PER_SEC),
                             .tv_nsec = (long)(usec % USEC_PER_SEC * 1000)};
}
