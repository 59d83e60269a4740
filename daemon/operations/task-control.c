#include "task-control.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "core/pool-status.h"
#include "exec/attempt.h"
#include "scheduler/enqueue.h"
#include "scheduler/wait-group.h"

int task_control_kill(Registry *registry, uint64_t id, int signal, Error *error) {
    if (signal < 1 || signal > SIGRTMAX)
        return error_set(error, ERROR_INVALID_ARGS, "%d is not a signal; expected a number from 1 to %d.",
                         signal, SIGRTMAX);

    Task *task = task_lookup(registry, id);
    int r = task ? attempt_kill(task, signal) : -ESRCH;
    if (r == -ESRCH)
        return error_set(error, ERROR_BUSY, "Task %" PRIu64 " is not running%s.", id,
                         task ? "; `executorctl cancel` ends a task in any state" : " any more");
    if (r < 0)
        return error_set(error, ERROR_FAILED, "Cannot signal task %" PRIu64 ": %s.", id, strerror(-r));
    return 0;
}

typedef struct PriorityUpdate {
    StoreChange change;
    Registry *registry;
    uint64_t id;
    int32_t priority;
    Completion completion;
} PriorityUpdate;

static int apply_priority(StoreChange *change, Db *db) {
    const PriorityUpdate *update = CONTAINER_OF(change, PriorityUpdate, change);
    return store_set_priority(db, update->id, update->priority);
}

static void on_priority_stored(LoopEvent *event) {
    _cleanup_free_ PriorityUpdate *update = CONTAINER_OF(event, PriorityUpdate, change.event);
    Task *task = task_lookup(update->registry, update->id);

    Error error = {};
    if (update->change.result < 0)
        store_get_write_error(update->registry->context->store, &error);
    else if (task)
        task_set_priority(task, update->priority);
    completion_invoke(update->completion, &error);
}

int task_control_set_priority(Registry *registry, uint64_t id, int32_t priority, Completion completion,
                              Error *error) {
    if (!task_lookup(registry, id))
        return error_set(error, ERROR_BUSY, "Task %" PRIu64 " has finished.", id);

    PriorityUpdate *update = malloc(sizeof(PriorityUpdate));
    if (!update)
        return error_no_memory(error);
    *update = (PriorityUpdate){
        {.event.dispatch = on_priority_stored, .apply = apply_priority}, registry, id, priority, completion};
    store_commit(registry->context->store, &update->change);
    return 0;
}

static void format_queue_reason(Pool *pool, const char *storage_error, char out[static ERROR_MESSAGE_MAX]) {
    uint32_t worker_count = pool->components.monitor->emitted.pool_size;
    pool_get_start_error(pool, out);
    if (pool->paused)
        snprintf(out, ERROR_MESSAGE_MAX, "the executor is paused");
    else if (storage_error[0])
        snprintf(out, ERROR_MESSAGE_MAX, "%s", storage_error);
    else if (!out[0] && worker_count <= 1)
        snprintf(out, ERROR_MESSAGE_MAX, "the worker is busy");
    else if (!out[0])
        snprintf(out, ERROR_MESSAGE_MAX, "all %" PRIu32 " workers are busy", worker_count);
}

void task_control_get_wait_reason(Manager *manager, const TaskRow *row, char out[static ERROR_MESSAGE_MAX]) {
    const Task *task = row->state < TASK_RUNNING ? task_lookup(&manager->registry, row->id) : NULL;
    out[0] = '\0';
    if (task && task->is_held)
        snprintf(out, ERROR_MESSAGE_MAX, "held until `executorctl %srelease %" PRIu64 "`",
                 manager->context.system ? "--system " : "", task->id);
    else if (task && task->location == LOCATION_WAIT_GROUP)
        wait_group_format_reason(task->wait_group, row->attempt > 0, out);
    else if (task && task->location == LOCATION_POOL)
        format_queue_reason(task->pool, manager->storage.error, out);
}
