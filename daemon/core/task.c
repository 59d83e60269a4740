#include "task.h"

#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "basic/clock.h"
#include "part.h"
#include "pool-status.h"

/* With the malloc header, a queued task takes 160 bytes. */
_Static_assert(sizeof(Task) <= 152, "sizeof(Task) exceeds 152 bytes.");

/* The reply to ShutdownNow must hold all their ids in one message. */
#define POOL_TASKS_MAX 4000000

static int task_compare(const Task *a, const Task *b) {
    return COMPARE(a->id, b->id);
}

RB_GENERATE(TaskTree, Task, by_id, task_compare)

Task *task_lookup(Registry *registry, uint64_t id) {
    Task key;
    key.id = id;
    return RB_FIND(TaskTree, &registry->tasks.by_id, &key);
}

void tasks_set_last_id(Registry *registry, uint64_t id) {
    registry->tasks.last_id = id;
}

bool tasks_take_call_hint(Registry *registry) {
    return TAKE(registry->tasks.expects_call_event, false);
}

static int compare_unique_keys(const void *left, const void *right) {
    const Task *a = left, *b = right;
    return COMPARE(a->owner->uid, b->owner->uid)
               ?: strcmp(a->extension->unique_key, b->extension->unique_key);
}

/* On failure the task has no key. */
static int claim_unique_key(Task *task, const char *key, bool is_recovered, Error *error) {
    int r = account_charge(task->owner, QUOTA_MEMORY, strlen(key), is_recovered ? NULL : error);
    if (r < 0)
        return r;

    task->extension->unique_key = strdup(key);
    Task **existing = task->extension->unique_key
                          ? tsearch(task, &task->pool->tasks.by_unique_key, compare_unique_keys)
                          : NULL;
    if (existing && *existing == task)
        return 0;

    account_release(task->owner, QUOTA_MEMORY, strlen(key));
    free(TAKE_PTR(task->extension->unique_key));
    if (!existing)
        return error_no_memory(error);
    return error_set(error, ERROR_BUSY, "Task %" PRIu64 " has the unique key '%.200s' and has not finished.",
                     (*existing)->id, key);
}

static Quota get_bytes_quota(bool is_call) {
    return is_call ? QUOTA_MEMORY : QUOTA_STORED_BYTES;
}

static int charge_quotas(const Pool *pool, const TaskParameters *parameters, Error *error) {
    if (error && pool->tasks.unfinished_count >= POOL_TASKS_MAX)
        return error_set(
            error, ERROR_LIMITS_EXCEEDED,
            "The executor '%s' is at the limit of %d unfinished tasks; try again when some have ended.",
            pool->name, POOL_TASKS_MAX);

    int r = account_charge(parameters->owner, QUOTA_TASKS, 1, error);
    if (r < 0)
        return r;
    r = account_charge(parameters->owner, get_bytes_quota(parameters->is_call), parameters->bytes, error);
    if (r < 0)
        account_release(parameters->owner, QUOTA_TASKS, 1);
    return r;
}

/* With a backlog, a spinning loop gains nothing, and makes the kernel move pool threads away from the CPUs of
 * their workers. Each call then costs two inter-processor interrupts. */
static void update_call_hint(Pool *pool) {
    pool->registry->tasks.expects_call_event = pool->tasks.unfinished_count < CALL_BACKLOG;
}

int task_new(Pool *pool, const TaskParameters *parameters, Task **ret, Error *error) {
    bool needs_extension =
        parameters->needs_extension || parameters->is_call || parameters->unique_key || parameters->part;
    _cleanup_free_ Task *memory = malloc(sizeof(Task));
    _cleanup_free_ TaskExtension *extension = needs_extension ? malloc(sizeof(TaskExtension)) : NULL;
    if (!memory || (needs_extension && !extension))
        return error_no_memory(error);

    int r = charge_quotas(pool, parameters, parameters->is_recovered ? NULL : error);
    if (r < 0)
        return r;

    TaskIndex *index = &pool->registry->tasks;
    if (extension)
        *extension = (TaskExtension){.fds = RUN_FDS_EMPTY,
                                     .part = parameters->part,
                                     .item_count = parameters->item_count,
                                     .call_serial = parameters->is_call ? ++index->last_call_serial : 0};
    Task *task = TAKE_PTR(memory);
    *task = (Task){
        .work.run = parameters->run,
        .id = parameters->id,
        .pool = pool,
        .owner = parameters->owner,
        .extension = TAKE_PTR(extension),
        .enqueue_time = now_usec(CLOCK_MONOTONIC),
        .priority = parameters->priority,
        .bytes = parameters->bytes,
        .is_request = parameters->is_request,
    };
    pool->tasks.unfinished_count++;
    if (parameters->part)
        part_add_task(parameters->part);
    if (parameters->is_call)
        update_call_hint(pool);
    else
        RB_INSERT(TaskTree, &index->by_id, task);

    r = parameters->unique_key ? claim_unique_key(task, parameters->unique_key, parameters->is_recovered,
                                                  parameters->is_recovered ? &(Error){} : error)
                               : 0;
    if (r < 0 && !parameters->is_recovered) {
        task_free(task);
        return r;
    }
    *ret = task;
    return 0;
}

/* Releases everything except the memory of `task` and its extension. */
static void unregister_task(Task *task) {
    Pool *pool = task->pool;
    TaskExtension *extension = task->extension;

    pool->tasks.unfinished_count--;
    if (task_is_call(task))
        update_call_hint(pool);
    else
        RB_REMOVE(TaskTree, &pool->registry->tasks.by_id, task);
    account_release(task->owner, QUOTA_TASKS, 1);
    account_release(task->owner, get_bytes_quota(task_is_call(task)), task->bytes);
    if (!extension)
        return;

    if (extension->unique_key) {
        tdelete(task, &pool->tasks.by_unique_key, compare_unique_keys);
        account_release(task->owner, QUOTA_MEMORY, strlen(extension->unique_key));
    }
    free(extension->unique_key);
    buffer_clear(&extension->request);
    if (extension->input.has_spool)
        close(extension->input.spool_fd);
    run_fds_close(&extension->fds, task->owner);
}

static void release_task(Task *task) {
    if (task_get_part(task))
        part_remove_task(task->extension->part);
    free(task->extension);
    free(task);
}

Task *task_free(Task *task) {
    unregister_task(task);
    release_task(task);
    return NULL;
}

void task_add_stored_bytes(Task *task, uint32_t bytes) {
    account_charge(task->owner, QUOTA_STORED_BYTES, bytes, NULL);
    task->bytes += bytes;
}

void task_set_wait_group(Task *task, WaitGroup *group) {
    task->location = group ? LOCATION_WAIT_GROUP : LOCATION_POOL;
    task->wait_group = group;
    pool_adjust_waiting_count(task->pool, group ? 1 : -1);
}

void task_finish(Task *task, const TaskOutcome *outcome) {
    Pool *pool = task->pool;

    unregister_task(task);
    if (task_is_call(task))
        LISTENERS_EMIT(&pool->registry->listeners, on_call_finished, task, outcome);
    else if (!task->was_rejected)
        LISTENERS_EMIT(&pool->registry->listeners, on_task_finished, task, outcome);
    waiters_wake(&task->waiters, outcome);

    if (!task_is_call(task))
        registry_notify_results(pool->registry);
    release_task(task);
    pool_check_idle(pool);
}

const char *task_cause_get_message(TaskCause cause) {
    static const char *const messages[TASK_CAUSE_COUNT] = {
        [CAUSE_TIMEOUT] = "It ran past its timeout.",
        [CAUSE_CANCEL] = "It was cancelled.",
        [CAUSE_CALLER_DISCONNECTED] = "Its caller disconnected.",
        [CAUSE_SHUTDOWN] = "The executor was shut down at once.",
        [CAUSE_HALT] = "It was not started, since another task of its batch did not succeed.",
        [CAUSE_POLICY] = "The pool and its queue were full, and the rejection policy discarded it.",
        [CAUSE_STOP] = "The service was stopped while it ran.",
        [CAUSE_RESTART] =
            "The service was restarted before it started, and its caller's descriptors are closed.",
    };
    return messages[cause];
}

#define DROP_MESSAGE_MAX 96

static TaskOutcome get_drop_outcome(const Task *task, char message[static DROP_MESSAGE_MAX]) {
    TaskState state = task->end_cause == CAUSE_POLICY ? TASK_DISCARDED : TASK_CANCELLED;
    TaskOutcome outcome = {state, task_get_exit_status(state, -1, 0), task->end_cause,
                           task_cause_get_message(task->end_cause)};
    if (task->end_cause == CAUSE_DEPENDENCY && task->failed_dependency.is_label) {
        outcome.error = "The batch that it waited for did not succeed, or has been deleted.";
    } else if (task->end_cause == CAUSE_DEPENDENCY) {
        snprintf(message, DROP_MESSAGE_MAX, "Task %" PRIu64 " %s.", (uint64_t)task->failed_dependency.id,
                 task->failed_dependency.has_succeeded
                     ? "succeeded, and this task was to run only if it failed"
                     : "did not succeed");
        outcome.error = message;
    }
    return outcome;
}

static int apply_drop(StoreChange *change, Db *db) {
    const Task *task = CONTAINER_OF(change, Task, drop);
    char message[DROP_MESSAGE_MAX];
    TaskOutcome outcome = get_drop_outcome(task, message);
    return store_drop_task(db, task->id, outcome.state, task->end_cause, outcome.error);
}

static void on_drop_stored(LoopEvent *event) {
    Task *task = CONTAINER_OF(event, Task, drop.event);
    char message[DROP_MESSAGE_MAX];
    TaskOutcome outcome = get_drop_outcome(task, message);
    task_finish(task, &outcome);
}

void task_drop(Task *task, TaskCause cause) {
    const Context *context = task->pool->context;
    task->location = LOCATION_STORE;
    task->end_cause = cause;
    task->drop = (StoreChange){.event.dispatch = on_drop_stored, .apply = apply_drop, .retry_on_error = true};
    if (task_is_call(task) || task->was_rejected)
        loop_queue_post(context->loop_queue, &task->drop.event);
    else
        store_commit(context->store, &task->drop);
}
