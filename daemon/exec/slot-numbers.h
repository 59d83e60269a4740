/* The values of EXECUTOR_SLOT. Each running command and each warm worker of an executor holds one, from 1.
 *
 * The lowest free number is always chosen, so it is at most the number of holders, and thereby at most
 * MaximumPoolSize. Thread-safe: the functions take Pool.lock. */
#pragma once

#include "core/pool.h"

typedef struct SlotNumbers {
    uint64_t used[POOL_SIZE_MAX / 64 + 1]; /* a bitmap; under Pool.lock */
} SlotNumbers;

void slot_numbers_init(SlotNumbers *numbers, Pool *pool);

uint32_t slot_numbers_acquire(Pool *pool);

/* Ignores 0. */
void slot_numbers_release(Pool *pool, uint32_t number);

/* Acquires `number`, for an adopted attempt. Returns it, or 0 if it is not from 1 to POOL_SIZE_MAX. */
uint32_t slot_numbers_restore(Pool *pool, uint32_t number);
