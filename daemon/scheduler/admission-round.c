#include "admission-round.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/part.h"
#include "core/task-read.h"
#include "dispatch.h"
#include "enqueue.h"
#include "store/part-tasks.h"
#include "wait-group.h"

static size_t get_admitted_count(const AdmissionRound *round) {
    return round->result->call ? 1 : round->result->ids.size / sizeof(uint64_t);
}

bool admission_round_has_remaining(const AdmissionRound *round) {
    return round->result->error.kind == ERROR_NONE &&
           get_admitted_count(round) < commands_get_count(&round->submission->commands);
}

int admission_round_reject_as_full(AdmissionRound *round, ErrorKind kind, const char *hint) {
    const Pool *pool = round->pool;
    return error_set(&round->result->error, kind,
                     "The executor '%s' is %s (MaximumPoolSize=%" PRIu64 ", QueueCapacity=%" PRIu64 "); %s.",
                     pool->name, pool->paused ? "paused and full" : "full",
                     SETTING_OF(pool->effective, MAXIMUM_POOL_SIZE).number,
                     SETTING_OF(pool->effective, QUEUE_CAPACITY).number, hint);
}

static bool can_caller_run(const AdmissionRound *round) {
    const EffectiveSettings *effective = round->pool->effective;
    char **launcher = SETTING_OF(effective, LAUNCHER).strv;
    return round->submission->kind != SUBMISSION_RETRY && !uses_warm_workers(effective) &&
           !(launcher && launcher[0]);
}

/* The reservation lets `task` be queued again if the store rejects this round. */
static void discard_task(AdmissionRound *round, Task *task) {
    if (round->submission->kind == SUBMISSION_CALL) {
        task_drop(task, CAUSE_POLICY);
        return;
    }
    executor_reserve(round->pool->executor);
    TAILQ_INSERT_TAIL(&round->displaced, task, in_list);
}

/* Returns 1 if `task` is admitted, 0 if it must wait for capacity, or a negative errno. */
static int offer_task(AdmissionRound *round, Task *task) {
    if (round->submission->kind == SUBMISSION_PART) {
        task_enqueue(task);
        return 1;
    }

    ExecutorTask *displaced = NULL;
    int outcome = executor_offer(round->pool->executor, &task->work, &displaced);
    switch (outcome) {
    case EXECUTOR_ACCEPTED:
        return 1;
    case EXECUTOR_DISPLACED:
    case EXECUTOR_DISCARDED:
        discard_task(round, displaced ? task_from_work(displaced) : task);
        return 1;
    case EXECUTOR_WOULD_BLOCK:
        return 0;
    default:
        if (outcome == EXECUTOR_CALLER_RUNS && can_caller_run(round))
            return admission_round_reject_as_full(round, ERROR_CALLER_RUNS,
                                                  "its policy is that you run the command yourself");
        return admission_round_reject_as_full(round, ERROR_REJECTED,
                                              "try again later, or raise one of those");
    }
}

/* Exchanges a Run's descriptors or a call's request between `submission` and `task`. */
static void swap_payload(Submission *submission, Task *task) {
    if (submission->kind == SUBMISSION_CALL) {
        submission->spec.input = TAKE(task->extension->request, submission->spec.input);
        task->extension->timeout_usec = submission->spec.timeout_usec;
    } else if (submission->kind == SUBMISSION_RUN) {
        submission->fds = TAKE(task->extension->fds, submission->fds);
    }
}

static uint32_t get_next_task_bytes(const AdmissionRound *round) {
    const Submission *submission = round->submission;
    uint32_t dependency_bytes =
        round->tasks.count == 0 ? store_get_dependency_bytes(round->tasks.after_count) : 0;
    if (submission->retry.id)
        return submission->retry.stored_bytes + (uint32_t)submission->spec.environment.size +
               dependency_bytes;
    return task_spec_get_stored_bytes(&submission->spec, &submission->commands, get_admitted_count(round)) +
           dependency_bytes;
}

/* Returns as offer_task(). */
static int admit_next_task(AdmissionRound *round, WaitGroup *group) {
    Submission *submission = round->submission;
    Registry *registry = round->pool->registry;
    TaskParameters parameters = {
        .run = dispatch_run_task,
        .id = registry->tasks.last_id + 1,
        .owner = submission->owner,
        .priority = submission->spec.priority,
        .bytes = get_next_task_bytes(round),
        .unique_key = submission->spec.unique_key,
        .part = submission->items.part,
        .item_count =
            submission->items.part ? (uint32_t)submission->items.ranges[round->tasks.count].count : 0,
        .is_call = submission->kind == SUBMISSION_CALL,
        .is_request = submission->commands.arguments.size == 0,
        .needs_extension = submission->kind == SUBMISSION_RUN,
    };
    Task *task;
    int r = task_new(round->pool, &parameters, &task, &round->result->error);
    if (r < 0)
        return r;

    swap_payload(submission, task);
    if (group)
        wait_group_add_task(group, task);
    r = group ? 1 : offer_task(round, task);
    if (r <= 0) {
        swap_payload(submission, task);
        task_free(task);
    } else if (parameters.is_call) {
        round->result->call = task;
    } else {
        buffer_append(&round->result->ids, &parameters.id,
                      sizeof(parameters.id)); /* the capacity is reserved */
        tasks_set_last_id(registry, parameters.id);
    }
    return r;
}

/* Returns 0 if a task that the round refers to has been retried or deleted meanwhile. */
static int apply_round(StoreChange *change, Db *db) {
    const AdmissionRound *round = CONTAINER_OF(change, AdmissionRound, change);
    const Submission *submission = round->submission;
    int r = submission->retry.id
                ? store_insert_retry(db, submission->retry.id, &round->tasks, submission->given_options)
            : submission->items.part ? store_insert_part_tasks(db, &round->tasks, submission->items.is_retry)
                                     : store_insert_tasks(db, &round->tasks);

    for (const Task *task = TAILQ_FIRST(&round->displaced); task && r > 0; task = TAILQ_NEXT(task, in_list))
        if (!task_is_call(task)) {
            int drop_result = store_drop_task(db, task->id, TASK_DISCARDED, CAUSE_POLICY,
                                              task_cause_get_message(CAUSE_POLICY));
            r = drop_result < 0 ? drop_result : r;
        }
    return r;
}

static void withdraw_tasks(AdmissionRound *round) {
    const NewTasks *tasks = &round->tasks;
    uint64_t retry_id = round->submission->retry.id;
    Error *error = &round->result->error;

    for (size_t i = tasks->count; i-- > 0;) {
        Task *task = task_lookup(round->pool->registry, tasks->first_id + i);
        task->was_rejected = true;
        task_cancel(task, CAUSE_CANCEL);
    }
    round->result->ids.size -= tasks->count * sizeof(uint64_t);

    if (round->change.result < 0)
        store_get_write_error(round->pool->context->store, error);
    else if (retry_id)
        error_format(error, ERROR_BUSY, "Task %" PRIu64 " has just been retried or deleted%s.", retry_id,
                     tasks->after_count > 0 ? ", or a task in After deleted" : "");
    else
        error_format(error, ERROR_NO_SUCH_TASK, "A task in After has just been deleted.");
}

static void on_round_stored(LoopEvent *event) {
    AdmissionRound *round = CONTAINER_OF(event, AdmissionRound, change.event);
    bool is_stored = round->change.result > 0;

    round->is_committing = false;
    if (round->submission->retry.id)
        dependency_index_remove_retry(round->dependencies, &round->pending_retry);
    if (!is_stored)
        withdraw_tasks(round);

    for (Task *task; (task = TAILQ_FIRST(&round->displaced));) {
        TAILQ_REMOVE(&round->displaced, task, in_list);
        if (is_stored)
            task_drop(task, CAUSE_POLICY);
        else
            task_enqueue(task);
        executor_unreserve(round->pool->executor);
    }
    round->on_committed(round);
}

static int reject_failed_dependency(AdmissionRound *round, FailedDependency failed) {
    uint64_t failed_id = failed.id;
    if (failed.has_succeeded)
        return error_set(&round->result->error, ERROR_BUSY,
                         "Task %" PRIu64 " runs only if task %" PRIu64 " fails, and that succeeded.",
                         round->submission->retry.id, failed_id);
    bool exists =
        task_read_status(round->pool->registry, failed_id, &(TaskStatusRow){}, &(Error){}) != -ESRCH;
    return error_set(&round->result->error, ERROR_BUSY,
                     "Task %" PRIu64 " depends on task %" PRIu64 ", which did not succeed%s.",
                     round->submission->retry.id, failed_id,
                     exists ? "; retry that one first" : " and has been deleted; submit both anew");
}

/* Leaves *ret NULL if the tasks need not wait. *ret_dependencies is a reference or NULL, also on failure. */
static int open_wait_group(AdmissionRound *round, WaitGroup **ret, DependencySet **ret_dependencies) {
    const Submission *submission = round->submission;
    NewTasks *tasks = &round->tasks;
    DependencySpec spec = {
        .stored_set_id = submission->retry.dependency_set_id,
        .after = (const uint64_t *)submission->after.data,
        .after_count = submission->after.size / sizeof(uint64_t),
        .new_set_id = tasks->first_id,
        .account = submission->owner,
    };
    if (!submission->is_held && !submission->spec.after_label && submission->delay_usec == 0 &&
        spec.after_count == 0 && spec.stored_set_id == 0)
        return 0;

    int r = dependency_set_open(round->dependencies, &spec, ret_dependencies, &round->result->error);
    if (r < 0)
        return r;
    FailedDependency failed = dependency_set_get_status(*ret_dependencies).failed;
    if (failed.id && submission->retry.id)
        return reject_failed_dependency(round, failed);

    WaitConditions conditions = {
        .id = tasks->first_id,
        .account = submission->owner,
        .delay_usec = submission->delay_usec,
        .dependencies = *ret_dependencies,
        .after_label = submission->spec.after_label,
        .owner = submission->owner->uid,
        .is_held = submission->is_held,
    };
    r = wait_group_new(round->pool, &conditions, ret, &round->result->error);
    if (r >= 0 && *ret) {
        tasks->is_held = conditions.is_held;
        tasks->delay_usec = conditions.delay_usec;
        tasks->stored_set_id = spec.stored_set_id;
        tasks->after = spec.after;
        tasks->after_count = spec.after_count;
    }
    return r;
}

static void admit_stored_tasks(AdmissionRound *round, bool may_queue) {
    const Submission *submission = round->submission;
    Store *store = round->pool->context->store;
    TAILQ_INIT(&round->displaced);
    round->tasks = (NewTasks){
        .executor = round->pool->name,
        .user = memcpy(round->user, submission->owner->name, sizeof(round->user)),
        .owner = submission->owner->uid,
        .caller = submission->kind == SUBMISSION_RUN ? submission->caller ?: CALLER_UNKNOWN : 0,
        .spec = &submission->spec,
        .first_id = round->pool->registry->tasks.last_id + 1,
        .commands = &submission->commands,
        .first_command = get_admitted_count(round),
        .part_id = submission->items.part ? submission->items.part->row.id : 0,
        .ranges = submission->items.ranges,
    };
    WaitGroup *group = NULL;
    _cleanup_(dependency_set_unrefp) DependencySet *dependencies = NULL;
    if (open_wait_group(round, &group, &dependencies) < 0 || (!group && !may_queue))
        return;

    store_reserve_position(store);
    while (admission_round_has_remaining(round) && admit_next_task(round, group) > 0)
        round->tasks.count++;
    round->is_committing = round->tasks.count > 0;
    round->change = (StoreChange){.event.dispatch = on_round_stored, .apply = apply_round, .adds_work = true};
    store_commit_reserved(store, round->is_committing ? &round->change : NULL);

    if (round->is_committing && submission->retry.id) {
        round->pending_retry =
            (PendingRetry){.old_id = submission->retry.id, .new_id = round->tasks.first_id};
        dependency_index_add_retry(round->dependencies, &round->pending_retry);
    }
    if (round->is_committing && group && dependencies)
        dependency_set_mark_stored(dependencies);
    if (group)
        wait_group_evaluate(group);
}

void admission_round_run(AdmissionRound *round, bool may_queue) {
    if (round->submission->kind != SUBMISSION_CALL)
        admit_stored_tasks(round, may_queue);
    else if (may_queue)
        admit_next_task(round, NULL);
}
