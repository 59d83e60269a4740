#include "reservations.h"

void reservations_init(Reservations *reservations, Pool *pool) {
    *reservations = (Reservations){};
    pool->components.reservations = reservations;
}

/* Returns false, and changes nothing, after reservations_revoke(). */
static bool adjust_count(Pool *pool, int delta) {
    Reservations *reservations = pool->components.reservations;
    pthread_mutex_lock(&pool->lock);
    bool is_valid = !reservations->is_revoked;
    if (is_valid)
        reservations->count += (unsigned)delta;
    pthread_mutex_unlock(&pool->lock);
    return is_valid;
}

bool reservations_acquire(Pool *pool) {
    if (executor_reserve(pool->executor) < 0)
        return false;
    bool is_granted = adjust_count(pool, 1);
    if (!is_granted)
        executor_unreserve(pool->executor);
    return is_granted;
}

void reservations_release(Pool *pool) {
    if (adjust_count(pool, -1))
        executor_unreserve(pool->executor);
}

void reservations_revoke(Pool *pool) {
    Reservations *reservations = pool->components.reservations;
    pthread_mutex_lock(&pool->lock);
    reservations->is_revoked = true;
    unsigned count = TAKE(reservations->count, 0);
    pthread_mutex_unlock(&pool->lock);
    for (; count > 0; count--)
        executor_unreserve(pool->executor);
}
