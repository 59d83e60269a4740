#include "dispatch.h"

#include <errno.h>

#include "basic/clock.h"
#include "enqueue.h"
#include "exec/attempt-run.h"
#include "exec/start-marks.h"
#include "reservations.h"
#include "retry-policy.h"
#include "task-queue.h"
#include "wait-group.h"

/* The pool thread's until on_attempt_finished() posts `change`; then the loop thread's. */
typedef struct Dispatch {
    TaskState next_state;
    bool has_reservation; /* keeps the executor from terminating until the task is queued again */
    StoreChange change;
    Attempt attempt;
} Dispatch;

static const char *get_error_message(const Attempt *attempt) {
    return attempt->error.kind != ERROR_NONE ? attempt->error.message
                                             : task_cause_get_message(attempt->result.cause);
}

static int apply_result(StoreChange *change, Db *db) {
    const Dispatch *dispatch = CONTAINER_OF(change, Dispatch, change);
    const Attempt *attempt = &dispatch->attempt;
    uint64_t id = attempt->task->id;
    if (dispatch->next_state == TASK_QUEUED)
        return attempt->is_marked_running ? store_undo_attempt(db, id) : 0;

    int r = attempt_store_start(attempt, db);
    if (r < 0)
        return r;
    uint64_t due_time = dispatch->next_state == TASK_WAITING
                            ? now_usec(CLOCK_REALTIME) + get_backoff_usec(attempt->number)
                            : 0;
    return store_end_attempt(db, id, dispatch->next_state, &attempt->result, get_error_message(attempt),
                             due_time);
}

static void schedule_retry(const Attempt *attempt, TaskState next_state) {
    Task *task = attempt->task;
    if (attempt->is_orphaned_run) {
        task_drop(task, task->end_cause ?: CAUSE_RESTART);
        return;
    }

    WaitGroup *group = NULL;
    if (next_state == TASK_WAITING && !task->end_cause)
        wait_group_new(task->pool,
                       &(WaitConditions){.id = task->id, .delay_usec = get_backoff_usec(attempt->number)},
                       &group, &(Error){});
    if (group)
        wait_group_add_task(group, task);
    else
        task_enqueue(task);
}

static void finish_task(const Attempt *attempt, TaskState state) {
    const RunnerResult *result = &attempt->result;
    TaskOutcome outcome = {
        .state = state,
        .code = task_get_exit_status(state, result->exit_code, result->signal),
        .cause = result->cause,
        .error = get_error_message(attempt),
        .output_bytes = result->output[STREAM_OUTPUT].size + result->output[STREAM_ERROR].size,
        .reply = &attempt->reply,
    };
    task_finish(attempt->task, &outcome);
}

static void on_result_stored(LoopEvent *event) {
    _cleanup_free_ Dispatch *dispatch = CONTAINER_OF(event, Dispatch, change.event);
    Attempt *attempt = &dispatch->attempt;
    Pool *pool = attempt->task->pool;

    attempt_release_journal_cell(attempt);
    if (attempt->has_run)
        LISTENERS_EMIT(&pool->registry->listeners, on_attempt_finished, attempt->task, &attempt->result,
                       attempt->queue_wait_usec);
    if (task_state_is_final(dispatch->next_state))
        finish_task(attempt, dispatch->next_state);
    else
        schedule_retry(attempt, dispatch->next_state);
    if (dispatch->has_reservation)
        reservations_release(pool);
    buffer_clear(&attempt->reply);
}

/* `dispatch` may be freed as soon as its change is submitted. */
static void submit_result(Dispatch *dispatch, const ExecutorStats *stats) {
    const Attempt *attempt = &dispatch->attempt;
    Pool *pool = attempt->task->pool;
    bool may_halt = attempt->may_have_halt_group && dispatch->next_state != TASK_SUCCEEDED;
    bool is_sample = attempt->has_run && attempt->start.job.runner_id;
    uint64_t run_usec = attempt->result.run_usec;

    /* Within a stream of marked tasks, results share the flush of the next marks. But a client that refills a
     * short queue as results arrive must not wait until it is empty. */
    bool is_queue_long = stats->queue_size * run_usec >= stats->active_count * CHANGE_DEFERRAL_USEC;
    if (attempt->start.is_marked && dispatch->change.has_followup && is_queue_long && !may_halt)
        store_commit_deferred(pool->context->store, &dispatch->change);
    else
        store_commit(pool->context->store, &dispatch->change);
    if (may_halt)
        start_marks_recheck_halt_groups();
    if (is_sample)
        start_marks_refill(pool, run_usec, stats, task_queue_peek);
}

static void on_attempt_finished(Attempt *attempt, TaskCause end_cause) {
    Dispatch *dispatch = CONTAINER_OF(attempt, Dispatch, attempt);
    Pool *pool = attempt->task->pool;
    dispatch->next_state = retry_policy_get_next_state(attempt, end_cause);
    dispatch->has_reservation = !task_state_is_final(dispatch->next_state) && reservations_acquire(pool);

    ExecutorStats stats;
    executor_get_stats(pool->executor, &stats);
    dispatch->change = (StoreChange){
        .event.dispatch = on_result_stored,
        .apply = apply_result,
        /* An attempt that never started has nothing to store, and must not delay a stop while writes fail. */
        .retry_on_error = dispatch->next_state != TASK_QUEUED || attempt->is_marked_running,
        .has_followup = stats.queue_size > 0 && !stats.paused,
    };
    if (!task_is_call(attempt->task))
        submit_result(dispatch, &stats);
    else if (stats.queue_size >= CALL_BACKLOG)
        loop_queue_post_coalesced(pool->context->loop_queue, &dispatch->change.event);
    else
        loop_queue_post(pool->context->loop_queue, &dispatch->change.event);
}

void dispatch_run_task(ExecutorTask *work) {
    Dispatch *dispatch;
    while (!(dispatch = calloc(1, sizeof(Dispatch))))
        attempt_wait_for_resources();
    attempt_run(&dispatch->attempt, task_from_work(work), on_attempt_finished);
}

int dispatch_adopt_task(Task *task) {
    int r = executor_reserve(task->pool->executor);
    return r < 0 ? r : executor_publish(task->pool->executor, &task->work, EXECUTOR_PUBLISH_AT_ONCE);
}

int dispatch_finish_adopted_task(Task *task, const RunnerResult *result) {
    Dispatch *dispatch = calloc(1, sizeof(Dispatch));
    if (!dispatch)
        return -ENOMEM;
    attempt_finish_adopted(&dispatch->attempt, task, result, on_attempt_finished);
    return 0;
}

void task_cancel(Task *task, TaskCause cause) {
    if (task->location == LOCATION_STORE)
        return;
    if (task->location == LOCATION_WAIT_GROUP)
        wait_group_drop_task(task, cause);
    else if (!task_is_adopted(task) && executor_remove(task->pool->executor, &task->work) > 0)
        task_drop(task, cause);
    else
        attempt_cancel(task, cause);
}
