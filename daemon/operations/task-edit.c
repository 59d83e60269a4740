#include "task-edit.h"

#include <inttypes.h>
#include <string.h>

#include "core/task-read.h"
#include "scheduler/enqueue.h"
#include "store/task-changes.h"

/* Bounds what repeated edits add to one task. */
#define EDITED_TASK_BYTES_MAX (256U << 20)

typedef struct PendingEdit {
    StoreChange change;
    Registry *registry;
    Completion completion;
    TaskEdit edit;
} PendingEdit;

int task_reject_as_started(Registry *registry, uint64_t id, Error *error) {
    const Task *task = task_lookup(registry, id);
    return error_set(error, ERROR_BUSY,
                     "Task %" PRIu64 " has %s; only a task that has not started can be held or edited.", id,
                     task && task->location != LOCATION_STORE ? "started" : "finished");
}

int task_read_unstarted(Registry *registry, uint64_t id, TaskRow *ret, Error *error) {
    int r = task_read(registry, id, false, ret, error);
    if (r >= 0 && (ret->state >= TASK_RUNNING || ret->attempt > 0))
        return task_reject_as_started(registry, id, error);
    return r;
}

static int check_command(const Task *task, const Submission *changes, Error *error) {
    const Buffer *argv = &changes->commands.arguments;
    if (commands_get_count(&changes->commands) == 0)
        return 0;
    if (task->is_request)
        return error_set(error, ERROR_INVALID_ARGS,
                         "Task %" PRIu64 " is a request to a warm worker, and has no command.", task->id);
    if (argv->size == 0 || !argv->data[0])
        return error_set(error, ERROR_INVALID_ARGS,
                         "The command is empty; give a program and its arguments.");
    return 0;
}

static size_t get_growth(size_t old_size, size_t new_size) {
    return new_size > old_size ? new_size - old_size : 0;
}

static int apply_edit(StoreChange *change, Db *db) {
    return store_edit_task(db, &CONTAINER_OF(change, PendingEdit, change)->edit);
}

static void on_edit_stored(LoopEvent *event) {
    _cleanup_free_ PendingEdit *pending = CONTAINER_OF(event, PendingEdit, change.event);
    TaskEdit *edit = &pending->edit;
    Task *task = task_lookup(pending->registry, edit->id);

    Error error = {};
    if (pending->change.result < 0)
        store_get_write_error(pending->registry->context->store, &error);
    else if (pending->change.result == 0)
        task_reject_as_started(pending->registry, edit->id, &error);
    else if (task && edit->given_options & OPTION_PRIORITY)
        task_set_priority(task, edit->spec.priority);
    buffer_clear(&edit->argv);
    task_spec_clear(&edit->spec);
    completion_invoke(pending->completion, &error);
}

/* Returns false, and commits nothing, if the task has started. */
static bool commit_before_start(Task *task, StoreChange *change) {
    Pool *pool = task->pool;
    if (task->location == LOCATION_WAIT_GROUP) {
        store_commit(pool->context->store, change);
        return true;
    }
    if (!task_dequeue(task))
        return false;
    store_commit(pool->context->store, change);
    task_enqueue(task);
    executor_unreserve(pool->executor);
    return true;
}

int task_edit(Registry *registry, uint64_t id, Submission *changes, Completion completion, Error *error) {
    Task *task = task_lookup(registry, id);
    if (!task)
        return task_reject_as_started(registry, id, error);
    _cleanup_(task_row_clear) TaskRow row = {};
    int r = task_read_unstarted(registry, id, &row, error);
    if (r >= 0)
        r = check_command(task, changes, error);
    if (r < 0)
        return r;

    size_t added_bytes = get_growth(row.argv.size, changes->commands.arguments.size) +
                         get_growth(strlen(row.directory ?: ""), strlen(changes->spec.directory ?: "")) +
                         changes->spec.environment.size;
    if (task->bytes + added_bytes > EDITED_TASK_BYTES_MAX)
        return error_set(error, ERROR_LIMITS_EXCEEDED,
                         "Edits would take task %" PRIu64 " past the limit of %u bytes; submit it anew.", id,
                         EDITED_TASK_BYTES_MAX);
    r = account_check(task->owner, QUOTA_STORED_BYTES, added_bytes, error);
    if (r < 0)
        return r;

    _cleanup_free_ PendingEdit *pending = malloc(sizeof(PendingEdit));
    if (!pending)
        return error_no_memory(error);
    *pending = (PendingEdit){
        .change = {.event.dispatch = on_edit_stored, .apply = apply_edit},
        .registry = registry,
        .completion = completion,
        .edit = {id, changes->commands.arguments, changes->spec, changes->given_options,
                 (uint32_t)added_bytes},
    };
    if (!commit_before_start(task, &pending->change))
        return task_reject_as_started(registry, id, error);

    TAKE_PTR(pending);
    changes->commands.arguments = (Buffer){};
    changes->spec = (TaskSpec){};
    task_add_stored_bytes(task, (uint32_t)added_bytes);
    return 0;
}
