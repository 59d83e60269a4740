/* The pools open paused. Adopted commands get their threads first, past any limit. Each pool resumes its
 * stored run state only after all tasks are restored. */

#include "recovery.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "caller-watch.h"
#include "core/part.h"
#include "core/pool-status.h"
#include "exec/slot-numbers.h"
#include "part-recovery.h"
#include "pool-factory.h"
#include "pool-settings.h"
#include "reload.h"
#include "run-state.h"
#include "runner/handle/format-1.h"
#include "scheduler/dispatch.h"
#include "scheduler/enqueue.h"
#include "scheduler/wait-group.h"
#include "start-recovery.h"
#include "store/batch-summary.h"
#include "store/boot-stamp.h"
#include "store/history-clock.h"
#include "store/task-query.h"

typedef struct Recovery {
    Manager *manager;
    Db *db;
    Error *error;
    StartRecovery *starts;
    Pool *last_pool;
    WaitGroup *group; /* the tasks of one wait group have consecutive rows */
    uint64_t group_id;
    Buffer runner_ids; /* of uint64_t */
    uint64_t real_now;
    size_t task_count;
} Recovery;

static void on_corrupt_setting(const char *name, const Error *error) {
    log_executor(LOG_WARNING, name, "A stored setting is damaged, and is left out: %s", error->message);
}

static int restore_executor(const ExecutorRow *row, void *userdata) {
    const Recovery *recovery = userdata;
    Pool *pool;
    int r = pool_factory_create(recovery->manager, row->name, row->created, &pool, recovery->error);
    if (r == -EINVAL) {
        log_warning("A stored executor is damaged, and is left out: %s", recovery->error->message);
        recovery->error->kind = ERROR_NONE;
        return 0;
    }
    if (r < 0)
        return r;

    pool_set_run_state(pool, row->run_state, row->paused);
    return pool_config_load(&pool->config, row, on_corrupt_setting);
}

/* For the default executor of a new store, and for tasks whose executor's row is missing. */
static int ensure_pool(Manager *manager, const char *name, Pool **ret, Error *error) {
    *ret = pool_lookup(&manager->registry, name);
    if (*ret)
        return 0;
    int r = pool_factory_create(manager, name, false, ret, error);
    return r < 0 ? r : pool_set_file(*ret, NULL, &(Settings){}, error);
}

static int open_paused(Pool *pool, Error *error) {
    int r = pool->executor ? 0 : pool_open(pool, error);
    if (r >= 0)
        executor_pause(pool->executor);
    return r;
}

static int find_pool(Recovery *recovery, const UnfinishedTask *row) {
    if (recovery->last_pool && strcmp(recovery->last_pool->name, row->executor) == 0)
        return 0;
    int r = ensure_pool(recovery->manager, row->executor, &recovery->last_pool, recovery->error);
    return r < 0 || recovery->last_pool->executor ? r : open_paused(recovery->last_pool, recovery->error);
}

static void close_wait_group(Recovery *recovery) {
    if (recovery->group)
        wait_group_evaluate(TAKE_PTR(recovery->group));
}

/* After a reboot only the wall clock is available, and it may have been set back since the wait began. */
static uint64_t get_remaining_delay(const Recovery *recovery, const UnfinishedTask *row) {
    uint64_t total_usec =
        row->attempt ? get_backoff_usec(row->attempt) : usec_sub(row->due_time, row->submit_time);
    uint64_t elapsed_usec;
    if (boot_stamp_get_age(row->waiting_since, &elapsed_usec))
        return usec_sub(total_usec, elapsed_usec);

    uint64_t remaining_usec = usec_sub(row->due_time, recovery->real_now);
    return remaining_usec < total_usec ? remaining_usec : total_usec;
}

static int restore_waiting(Recovery *recovery, Task *task, const UnfinishedTask *row) {
    if (row->is_held && row->wait_group_id == 0) {
        wait_group_add_held_task(task);
        return 0;
    }
    if (!recovery->group || recovery->group_id != row->wait_group_id) {
        close_wait_group(recovery);
        _cleanup_(dependency_set_unrefp) DependencySet *dependencies = NULL;
        int r = dependency_set_open(&recovery->manager->dependencies,
                                    &(DependencySpec){.stored_set_id = row->dependency_set_id}, &dependencies,
                                    recovery->error);
        if (r < 0)
            return r;

        WaitConditions conditions = {
            .id = row->wait_group_id,
            .delay_usec = get_remaining_delay(recovery, row),
            .dependencies = dependencies,
            .after_label = row->after_label,
            .owner = row->owner,
            .is_recovered = true,
        };
        r = wait_group_new(task->pool, &conditions, &recovery->group, recovery->error);
        if (r < 0)
            return r;
        recovery->group_id = row->wait_group_id;
    }
    wait_group_add_task(recovery->group, task);
    if (row->is_held)
        wait_group_hold_task(task);
    return 0;
}

/* `result` is NULL unless the attempt is known to have ended. */
static int restore_running(Recovery *recovery, Task *task, const UnfinishedTask *row,
                           const RunnerResult *result) {
    task->end_cause = row->cause;
    RunnerDirectory *runners = task->pool->context->runners;
    task->extension->adopted = (AdoptedAttempt){
        .is_pending = true,
        .may_retry = row->attempt <= row->retries,
        .is_attached = row->caller != 0,
        .number = row->attempt,
        .slot_number =
            result ? 0
                   : slot_numbers_restore(task->pool, row->slot_number
                                                          ?: format_1_read_slot_number(runners, row->runner)),
        .runner_id = row->runner,
    };

    if (result)
        return dispatch_finish_adopted_task(task, result);

    int r = buffer_append(&recovery->runner_ids, &row->runner, sizeof(row->runner));
    if (r >= 0)
        r = dispatch_adopt_task(task);

    int watch_result = r >= 0 && row->caller > CALLER_UNKNOWN ? caller_watch_start(task, row->caller) : 0;
    if (watch_result < 0)
        log_warning("Task %" PRIu64 " will outlive its caller, which cannot be watched: %s.", row->id,
                    strerror(-watch_result));
    return r;
}

typedef struct CorruptTask {
    StoreChange change;
    uint64_t task_id;
    Error error;
} CorruptTask;

static int apply_corrupt_mark(StoreChange *change, Db *db) {
    const CorruptTask *corrupt = CONTAINER_OF(change, CorruptTask, change);
    return store_mark_task_corrupt(db, corrupt->task_id, corrupt->error.message);
}

/* If the commit fails, the next daemon marks the task again. */
static int mark_corrupt(const Recovery *recovery, uint64_t id, const char *cause) {
    CorruptTask corrupt = {.change.apply = apply_corrupt_mark, .task_id = id};
    error_format(&corrupt.error, ERROR_STORAGE, "It was marked as lost, since its record is damaged: %s.",
                 cause);
    log_warning("Task %" PRIu64 " is lost. %s", id, corrupt.error.message);
    store_commit_and_wait(recovery->manager->context.store, &corrupt.change);
    return 0;
}

static int restore_task(const UnfinishedTask *stored_row, void *userdata) {
    Recovery *recovery = userdata;
    UnfinishedTask *row = &(UnfinishedTask){};
    *row = *stored_row;
    if (row->state == TASK_LOST)
        return mark_corrupt(recovery, row->id, "it has no known state");
    int r = find_pool(recovery, row);
    if (r == -EINVAL) {
        recovery->error->kind = ERROR_NONE;
        return mark_corrupt(recovery, row->id, "it names no possible executor");
    }
    if (r < 0)
        return r;

    RunnerResult result;
    int has_result = start_recovery_update_task(recovery->starts, row, &result);
    if (has_result < 0)
        return has_result;

    TaskParameters parameters = {
        .run = dispatch_run_task,
        .id = row->id,
        .owner = accounts_get(&recovery->manager->accounts, row->owner),
        .priority = row->priority,
        .bytes = row->stored_bytes,
        .unique_key = row->unique_key,
        .part = part_lookup(&recovery->manager->registry, row->part_id),
        .item_count = row->item_count,
        .is_request = row->is_request,
        .needs_extension = row->state == TASK_RUNNING,
        .is_recovered = true,
    };
    Task *task;
    r = parameters.owner ? task_new(recovery->last_pool, &parameters, &task, recovery->error) : -ENOMEM;
    if (r < 0)
        return r;
    recovery->task_count++;
    task->is_followed = true;

    if (row->state == TASK_RUNNING)
        return restore_running(recovery, task, row, has_result ? &result : NULL);
    if (row->cause || row->caller)
        task_drop(task, row->cause ?: CAUSE_RESTART);
    else if (row->state == TASK_WAITING)
        return restore_waiting(recovery, task, row);
    else
        task_enqueue(task);
    return 0;
}

static bool is_adopted(uint64_t runner_id, void *userdata) {
    const Buffer *runner_ids = userdata;
    for (size_t i = 0; i < runner_ids->size / sizeof(uint64_t); i++)
        if (((const uint64_t *)runner_ids->data)[i] == runner_id)
            return true;
    return false;
}

/* After a reboot the history clock has been set from the wall clock, which must happen only once. */
static int apply_clock_reading(StoreChange *change, Db *db) {
    return history_clock_save(db, 0);
}

static int apply_owner_index(StoreChange *change, Db *db) {
    return store_index_labels_by_owner(db);
}

static int restore_all(Recovery *recovery) {
    Manager *manager = recovery->manager;
    Pool *pool;

    uint64_t last_id = 0;
    int r = store_get_last_task_id(recovery->db, &last_id);
    tasks_set_last_id(&manager->registry, last_id);
    if (r >= 0)
        r = store_load_executors(recovery->db, restore_executor, recovery);
    if (r >= 0)
        r = ensure_pool(manager, DEFAULT_EXECUTOR, &pool, recovery->error);
    if (r < 0)
        return r;

    manager_reload(manager, &(Error){});
    POOL_FOREACH(pool, &manager->registry) {
        r = open_paused(pool, recovery->error);
        if (r < 0)
            return r;
    }

    r = parts_recover(manager, recovery->db);
    if (r >= 0)
        r = store_load_unfinished(recovery->db, restore_task, recovery);
    close_wait_group(recovery);
    if (r >= 0)
        store_commit_and_wait(manager->context.store, &(StoreChange){.apply = apply_clock_reading});
    if (r >= 0 && manager->context.system)
        store_commit_and_wait(manager->context.store, &(StoreChange){.apply = apply_owner_index});
    return r;
}

int manager_recover(Manager *manager, Error *error) {
    Recovery recovery = {
        .manager = manager,
        .db = store_get_loop_db(manager->context.store),
        .error = error,
        .real_now = now_usec(CLOCK_REALTIME),
    };
    int r = start_recovery_new(&manager->context, &recovery.starts);
    if (r < 0)
        return error_set(error, ERROR_FAILED, "Cannot read the start journals: %s.", strerror(-r));
    r = restore_all(&recovery);
    if (r < 0)
        start_recovery_free(recovery.starts);
    else
        start_recovery_finish(recovery.starts);
    if (r >= 0)
        runner_directory_delete_stale_records(manager->context.runners, is_adopted, &recovery.runner_ids);
    size_t running_count = recovery.runner_ids.size / sizeof(uint64_t);
    buffer_clear(&recovery.runner_ids);
    if (r < 0)
        return error->kind != ERROR_NONE ? r : store_set_read_error(recovery.db, r, error);

    Pool *pool, *next;
    POOL_FOREACH_SAFE(pool, &manager->registry, next) {
        pool_set_listed(pool, true);
        pool_restore_run_state(pool);
        history_start(pool);
        pool_check_idle(pool);
    }
    history_schedule_trim(&manager->history.orphans);

    if (recovery.task_count > 0)
        log_info("Recovered %zu unfinished tasks, of which %zu had started.", recovery.task_count,
                 running_count);
    return 0;
}
