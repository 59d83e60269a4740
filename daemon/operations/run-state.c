
#include "run-state.h"

#include <string.h>

#include "base/log.h"
#include "core/part.h"
#include "core/pool-status.h"
#include "exec/slot.h"
#include "exec/start-marks.h"
#include "pool-row.h"
#include "pool-settings.h"
#include "scheduler/admission.h"
#include "scheduler/enqueue.h"
#include "scheduler/feeder.h"
#include "scheduler/reservations.h"
#include "scheduler/task-queue.h"
#include "scheduler/wait-group.h"
#include "storage.h"
#include "worker-check.h"

#define THREAD_STACK_BYTES (512U << 10)

static void on_drained(LoopEvent *event) {
    Pool *pool = CONTAINER_OF(event, PoolTermination, event)->pool;
    if (worker_check_defer_drain(pool, event))
        return;

    pool_mark_drained(pool);
    if (pool->listed && !pool->registry->pools.is_stopping)
        log_executor(LOG_INFO, pool->name, "Terminated.");
    pool_check_idle(pool);
    pool_close(pool);
}

void pool_termination_init(PoolTermination *termination, Pool *pool) {
    *termination = (PoolTermination){.pool = pool, .event.dispatch = on_drained};
    pool->components.termination = termination;
}

static void on_terminated(void *userdata) {
    Pool *pool = userdata;
    loop_queue_post(pool->context->loop_queue, &pool->components.termination->event);
}

static void on_change(void *pool) {
    pool_notify_change(pool);
}

int pool_open(Pool *pool, Error *error) {
    int r = pools_check_not_stopping(pool->registry, error);
    if (r >= 0 && !pool->executor)
        r = pool_apply_settings(pool, error);
    if (r < 0)
        return r;

    ExecutorConfig config;
    effective_settings_fill_config(pool->effective, &config);
    config.thread_name = pool->name;
    config.stack_size = THREAD_STACK_BYTES;
    config.queue = &task_queue_operations;
    config.userdata = pool;
    config.on_worker_start = slot_open;
    config.on_worker_exit = slot_close;
    config.on_terminated = on_terminated;
    config.on_change = on_change;

    Executor *executor;
    r = executor_new(&config, &executor);
    if (r < 0)
        return error_set(error, ERROR_LIMITS_EXCEEDED, "Cannot start the pool: %s.", strerror(-r));

    pool_set_executor(pool, executor);
    pool_reset_rejected_count(pool);
    return 0;
}

static int save_run_state(Pool *pool, StoredRunState run_state, bool paused, Error *error) {
    PoolRowChange *change = pool_row_change_new(pool, store_save_run_state);
    if (!change)
        return error_no_memory(error);
    pool_set_run_state(pool, run_state, paused);
    change->row.run_state = run_state;
    change->row.paused = paused;
    pool_row_change_commit(change);
    return 0;
}

static int finish_state_change(Pool *pool, Completion completion, Error *error) {
    admissions_resume(pool);
    pool_emit_status(pool);
    return storage_sync(pool->context->store, completion, error);
}

static int set_paused(Pool *pool, bool paused, Completion completion, Error *error) {
    int r = paused ? pool_check_running(pool, error) : 0;
    if (r >= 0 && paused != pool->paused) {
        r = save_run_state(pool, pool->run_state, paused, error);
        if (r >= 0) {
            log_executor(LOG_INFO, pool->name, "%s", paused ? "Paused." : "Resumed.");
            (paused ? executor_pause : executor_resume)(pool->executor);
            start_marks_revoke_all(pool);
        }
    }
    return r < 0 ? r : finish_state_change(pool, completion, error);
}

int pool_pause(Pool *pool, Completion completion, Error *error) {
    return set_paused(pool, true, completion, error);
}

int pool_resume(Pool *pool, Completion completion, Error *error) {
    return set_paused(pool, false, completion, error);
}

/* An item that has no task yet counts as one. */
static size_t count_held_tasks(const Pool *pool) {
    size_t count = pool->components.wait_groups->held_count;
    const Part *part;
    LIST_FOREACH(part, &pool->feeding_parts, feeder.link)
        if (part->row.is_held)
            count += part_row_get_pending_count(&part->row) ?: 1; /* a retry's items are not counted */
    return count;
}

int pool_shutdown(Pool *pool, Completion completion, Error *error) {
    /* With held tasks it would never terminate, and neither running nor cancelling them is a safe default. */
    size_t held_count = count_held_tasks(pool);
    const char *scope = pool->context->system ? "--system " : "";
    if (held_count > 0)
        return error_set(
            error, ERROR_BUSY,
            "The executor '%s' has %zu held task%s. Run `executorctl %srelease -e %s` first, or cancel "
            "every unfinished task with `shutdown --now`.",
            pool->name, held_count, held_count == 1 ? "" : "s", scope, pool->name);
    if (pool->run_state == STORED_RUNNING) {
        int r = save_run_state(pool, STORED_SHUTDOWN, false, error);
        if (r < 0)
            return r;
        log_executor(LOG_INFO, pool->name, "Shutting down.");
        executor_shutdown(pool->executor);
    }
    return finish_state_change(pool, completion, error);
}

static void on_task_returned(const ExecutorWork *work, void *ids) {
    Task *task = task_from_work(work->task);
    if (ids && !task_is_call(task))
        buffer_append(ids, &task->id, sizeof(task->id));
    task_abandon(task);
}

/* `ids` has capacity for every unfinished task, or is NULL. */
static void end_all_tasks(Pool *pool, TaskCause cause, Buffer *ids) {
    pool_set_end_cause(pool, pool->end_cause ?: cause);
    executor_shutdown_now(pool->executor, on_task_returned, ids);
    start_marks_revoke_all(pool);
    wait_groups_abandon(pool, ids);
    attempts_cancel_all(pool);
    feeders_end(pool);
}

int pool_shutdown_now(Pool *pool, Buffer *ids, Completion completion, Error *error) {
    if (buffer_reserve(ids, pool->tasks.unfinished_count * sizeof(uint64_t)) < 0)
        return error_no_memory(error);
    if (pool->run_state != STORED_STOP) {
        int r = save_run_state(pool, STORED_STOP, false, error);
        if (r < 0)
            return r;
        log_executor(LOG_INFO, pool->name, "Shutting down now.");
        end_all_tasks(pool, CAUSE_SHUTDOWN, ids);
    }
    return finish_state_change(pool, completion, error);
}

int pool_start(Pool *pool, Completion completion, Error *error) {
    if (pool->run_state != STORED_RUNNING) {
        if (!pool_is_terminated(pool))
            return error_set(
                error, ERROR_BUSY,
                "The executor '%s' has not terminated yet; `executorctl shutdown --wait %s` waits "
                "for that.",
                pool->name, pool->name);
        int r = pool_open(pool, error);
        if (r < 0)
            return r;
        r = save_run_state(pool, STORED_RUNNING, false, error);
        if (r < 0) {
            executor_shutdown(pool->executor);
            return r;
        }
        log_executor(LOG_INFO, pool->name, "Started.");
    }
    return finish_state_change(pool, completion, error);
}

void pool_restore_run_state(Pool *pool) {
    if (pool->run_state == STORED_STOP)
        end_all_tasks(pool, CAUSE_SHUTDOWN, NULL);
    else if (pool->run_state != STORED_RUNNING)
        executor_shutdown(pool->executor);
    else if (!pool->paused)
        executor_resume(pool->executor);
    pool_emit_status(pool);
}

void pool_halt(Pool *pool) {
    end_all_tasks(pool, CAUSE_STOP, NULL);
    admissions_resume(pool);
    reservations_revoke(pool);
}
