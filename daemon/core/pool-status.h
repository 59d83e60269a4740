/* A pool's counters, and the coalescing of their changes into events.
 *
 * The first change wakes the loop, which emits on_status_changed and then ignores changes for 100 ms. So a
 * busy pool costs ten wakeups a second, and an idle one none. Loop thread only, unless marked thread-safe. */
#pragma once

#include "pool.h"

/* In an error message, this precedes the output of a worker, which not every user may read. */
#define LAST_OUTPUT_PREFIX " It last printed: "

struct PoolStatus {
    ExecutorState state;
    int paused;
    uint32_t pool_size, largest_pool_size, active_count, queue_size, waiting_count;
    uint32_t start_error_serial; /* changes with the result of pool_get_start_error() */
    uint64_t task_count, completed_task_count, rejected_count;
};

typedef struct PoolMonitor {
    Pool *pool;
    PoolStatus emitted; /* as of the last on_status_changed */
    uint32_t waiting_count;
    uint64_t rejected_count; /* rejections that the executor does not count, such as a timeout of `block` */

    sd_event_source *coalesce_timer;
    Waiter coalesce_retry; /* replaces `coalesce_timer` if that cannot be allocated */
    LoopEvent change_event;
    atomic_int change_state;

    char *start_error; /* under Pool.lock */
    atomic_uint start_error_serial;
} PoolMonitor;

void pool_monitor_init(PoolMonitor *monitor, Pool *pool);
void pool_monitor_clear(PoolMonitor *monitor);

void pool_get_status(Pool *pool, PoolStatus *ret);

/* Thread-safe. Schedules on_capacity_changed and on_status_changed, unless changes are being coalesced. */
void pool_notify_change(Pool *pool);

/* Emits on_status_changed now, if the status has changed. */
void pool_emit_status(Pool *pool);

/* Disables coalescing for the next change, so that a blocked submission sees free capacity. */
void pool_arm_change_event(Pool *pool);

/* Call it after a task has finished or the executor has drained. If no task is left, it wakes the pool's
 * waiters and emits on_pool_idle, which may retire the pool. */
void pool_check_idle(Pool *pool);

void pool_adjust_waiting_count(Pool *pool, int delta);
void pool_count_rejection(Pool *pool);
void pool_reset_rejected_count(Pool *pool);

/* Thread-safe. Why workers or runners fail to start. NULL clears it, and `out` is then empty. */
void pool_set_start_error(Pool *pool, const char *message);
void pool_get_start_error(Pool *pool, char out[static ERROR_MESSAGE_MAX]);
