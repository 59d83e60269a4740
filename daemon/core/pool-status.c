#include "pool-status.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/timer.h"

#define COALESCE_USEC (100 * USEC_PER_MSEC)

enum {
    CHANGE_ARMED,
    CHANGE_POSTED,
    CHANGE_IGNORED
};

void pool_get_status(Pool *pool, PoolStatus *ret) {
    const PoolMonitor *monitor = pool->components.monitor;
    ExecutorStats stats;
    executor_get_stats(pool->executor, &stats);

    ExecutorState state = pool->run_state == STORED_RUNNING ? EXECUTOR_RUNNING
                          : pool_is_terminated(pool)        ? EXECUTOR_TERMINATED
                          : pool->run_state == STORED_STOP  ? EXECUTOR_STOP
                                                            : EXECUTOR_SHUTDOWN;

    memset(ret, 0, sizeof(*ret)); /* PoolStatus is compared with memcmp() */
    ret->state = state;
    ret->paused = pool->paused;
    ret->pool_size = stats.pool_size;
    ret->largest_pool_size = stats.largest_pool_size;
    ret->active_count = stats.active_count;
    ret->queue_size = stats.queue_size;
    ret->waiting_count = monitor->waiting_count;
    ret->task_count = stats.task_count;
    ret->completed_task_count = stats.completed_task_count;
    ret->rejected_count = stats.rejected_count + monitor->rejected_count;
    ret->start_error_serial = monitor->start_error_serial;
}

void pool_arm_change_event(Pool *pool) {
    atomic_compare_exchange_strong(&pool->components.monitor->change_state, &(int){CHANGE_IGNORED},
                                   CHANGE_ARMED);
}

static int on_coalesce_timeout(sd_event_source *source, uint64_t usec, void *userdata) {
    PoolMonitor *monitor = userdata;
    timer_stop(&monitor->coalesce_timer);
    pool_arm_change_event(monitor->pool);
    pool_emit_status(monitor->pool);
    return 0;
}

static void on_coalesce_retry(Waiter *waiter, const TaskOutcome *unused) {
    on_coalesce_timeout(NULL, 0, CONTAINER_OF(waiter, PoolMonitor, coalesce_retry));
}

void pool_emit_status(Pool *pool) {
    PoolMonitor *monitor = pool->components.monitor;
    if (!pool->executor)
        return;

    PoolStatus before = monitor->emitted;
    pool_get_status(pool, &monitor->emitted);
    bool changed = memcmp(&before, &monitor->emitted, sizeof(before)) != 0;
    bool is_thread_starved = monitor->emitted.queue_size > 0 && executor_ensure_workers(pool->executor) < 0;
    if (changed)
        LISTENERS_EMIT(&pool->registry->listeners, on_status_changed, pool, &before, &monitor->emitted);

    if ((changed || is_thread_starved) && !monitor->coalesce_timer &&
        timer_start(pool->context->event, &monitor->coalesce_timer, COALESCE_USEC, on_coalesce_timeout,
                    monitor) < 0)
        retry_timer_schedule(pool->context->retry_timer, &monitor->coalesce_retry, on_coalesce_retry);
}

static void on_change_event(LoopEvent *event) {
    PoolMonitor *monitor = CONTAINER_OF(event, PoolMonitor, change_event);
    Pool *pool = monitor->pool;
    monitor->change_state = CHANGE_IGNORED;
    LISTENERS_EMIT(&pool->registry->listeners, on_capacity_changed, pool);
    if (monitor->coalesce_timer)
        return;

    pool_emit_status(pool);
    if (!monitor->coalesce_timer) {
        /* Nothing had changed. Check again, for a change made during CHANGE_IGNORED. */
        pool_arm_change_event(pool);
        pool_emit_status(pool);
    }
}

void pool_notify_change(Pool *pool) {
    PoolMonitor *monitor = pool->components.monitor;
    if (monitor->change_state == CHANGE_ARMED &&
        atomic_compare_exchange_strong(&monitor->change_state, &(int){CHANGE_ARMED}, CHANGE_POSTED))
        loop_queue_post(pool->context->loop_queue, &monitor->change_event);
}

void pool_monitor_init(PoolMonitor *monitor, Pool *pool) {
    *monitor = (PoolMonitor){.pool = pool, .change_event.dispatch = on_change_event};
    pool->components.monitor = monitor;
}

void pool_monitor_clear(PoolMonitor *monitor) {
    timer_stop(&monitor->coalesce_timer);
    waiter_remove(&monitor->coalesce_retry);
    free(monitor->start_error);
}

void pool_check_idle(Pool *pool) {
    if (pool_has_work(pool))
        return;

    waiters_wake(&pool->idle_waiters, NULL);
    if (pool_is_terminated(pool)) {
        pool_emit_status(pool);
        waiters_wake(&pool->termination_waiters, NULL);
    }
    if (pool->listed && pool_is_idle(pool) && !pool->registry->pools.is_stopping)
        LISTENERS_EMIT(&pool->registry->listeners, on_pool_idle, pool);
}

void pool_adjust_waiting_count(Pool *pool, int delta) {
    pool->components.monitor->waiting_count += (uint32_t)delta;
    pool_notify_change(pool);
}

void pool_count_rejection(Pool *pool) {
    pool->components.monitor->rejected_count++;
    pool_notify_change(pool);
}

void pool_reset_rejected_count(Pool *pool) {
    pool->components.monitor->rejected_count = 0;
}

void pool_set_start_error(Pool *pool, const char *message) {
    PoolMonitor *monitor = pool->components.monitor;
    pthread_mutex_lock(&pool->lock);
    bool changed = strcmp(monitor->start_error ?: "", message ?: "") != 0;
    if (changed) {
        free(monitor->start_error);
        monitor->start_error = message ? strdup(message) : NULL;
        monitor->start_error_serial++;
    }
    pthread_mutex_unlock(&pool->lock);

    if (changed && message)
        log_executor(LOG_WARNING, pool->name, "%s", message);
    if (changed)
        pool_notify_change(pool);
}

void pool_get_start_error(Pool *pool, char out[static ERROR_MESSAGE_MAX]) {
    pthread_mutex_lock(&pool->lock);
    snprintf(out, ERROR_MESSAGE_MAX, "%s", pool->components.monitor->start_error ?: "");
    pthread_mutex_unlock(&pool->lock);
}
