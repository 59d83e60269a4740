/* Seeded inputs for round trips. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDS 5000

/* Of any magnitude, small ones as often as large ones. */
static inline uint64_t make_random_number(void) {
    uint64_t bits = (uint64_t)random() << 33 ^ (uint64_t)random() << 11 ^ (uint64_t)random();
    return bits >> random() % 64;
}

/* Fewer than `size` bytes of `alphabet`, or of anything but NUL if that is NULL. Returns `out`. */
static inline char *make_random_text(char *out, size_t size, const char *alphabet) {
    size_t length = (size_t)random() % size;
    for (size_t i = 0; i < length; i++)
        out[i] = (char)(alphabet ? alphabet[(size_t)random() % strlen(alphabet)] : 1 + random() % 255);
    out[length] = '\0';
    return out;
}
