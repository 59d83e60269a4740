/* Executor reservations that are held across a commit. When the service stops they are revoked, since the
 * store may reject that commit indefinitely. Thread-safe. */
#pragma once

#include "core/pool.h"

/* Under Pool.lock. */
typedef struct Reservations {
    unsigned count;
    bool is_revoked;
} Reservations;

void reservations_init(Reservations *reservations, Pool *pool);

/* Returns whether the reservation was granted; only then call reservations_release(). */
bool reservations_acquire(Pool *pool);
void reservations_release(Pool *pool);

/* Releases all reservations, and grants no more. */
void reservations_revoke(Pool *pool);
