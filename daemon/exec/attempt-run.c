#include "attempt-run.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "basic/clock.h"
#include "core/pool-status.h"
#include "job.h"
#include "run-descriptors.h"
#include "slot-numbers.h"
#include "slot.h"
#include "start-marks.h"

#define CALL_TIMEOUT_USEC (20 * USEC_PER_SEC)

static void await_command(Attempt *attempt, Runner *runner) {
    attempt_attach(attempt, runner, attempt->task->id);
    attempt->has_run = runner_wait(runner, &attempt->result) > 0;
    attempt_detach(attempt);
}

/* A retry with truncated input could succeed, and hide that the rest was never processed. */
static void check_input_replay(Attempt *attempt) {
    const RunnerResult *result = &attempt->result;
    if (!result->input_is_lost && result->cause != CAUSE_VANISHED)
        return;
    attempt->may_retry = false;
    if (result->cause == CAUSE_NONE && result->exit_code != 0)
        error_format(
            &attempt->error, ERROR_FAILED,
            "There was no further attempt, since the standard input that it read could not be kept.");
}

/* Lets the runner's next job start before the store has this result. Returns whether it may. */
static bool write_result_to_journal(Attempt *attempt) {
    Pool *pool = attempt->task->pool;
    JournaledStart *start = &attempt->start;
    if (!start->cell && start_marks_exist(pool))
        start_journal_write_start(pool->context->runners, &start->job, &start->cell);
    return start->cell && start_journal_write_result(start->cell, &start->job, &attempt->result) >= 0;
}

static void run_command(Attempt *attempt, const StoredJob *stored, RunnerLease *lease) {
    Runner *runner = lease->runner;
    const Task *task = attempt->task;
    _cleanup_(job_clear) RunnerJob job = {};
    int r =
        job_prepare_command(task, attempt->effective, stored, attempt->slot_number, &job, &attempt->error);
    if (r < 0 && r != -ENOMEM) {
        attempt->has_run = true;
        attempt->result.cause = CAUSE_NOT_STARTED;
        attempt->result.exit_code = EXIT_CANNOT_EXECUTE;
        return;
    }
    if (r >= 0 && task->extension && !task_get_part(task))
        r = run_descriptors_attach(task, attempt->may_retry, &job);
    if (r >= 0)
        r = runner_start(runner, &job);
    if (r >= 0)
        await_command(attempt, runner);
    if (!attempt->has_run)
        attempt_wait_for_resources();
    else if (attempt->may_retry && job.has_input_spool)
        check_input_replay(attempt);

    /* Recovery could not repeat check_input_replay(). */
    lease->holds_only_result = !attempt->has_run || job.has_input_spool || !write_result_to_journal(attempt);
}

static void run_stored_request(Attempt *attempt, const StoredJob *stored, Worker *worker) {
    const Task *task = attempt->task;
    worker_serve(worker, attempt, &stored->spec.input,
                 job_get_timeout(task, attempt->effective, stored->spec.timeout_usec, USEC_INFINITY));
    if (!attempt->has_run)
        return;

    RunnerResult *result = &attempt->result;
    int r = runner_directory_write_output(task->pool->context->runners, task->id, &attempt->reply,
                                          job_get_output_limit(task, attempt->effective, &stored->spec),
                                          &result->output[STREAM_OUTPUT]);
    if (r < 0 && result->cause == CAUSE_NONE) {
        result->cause = CAUSE_OUTPUT;
        error_format(&attempt->error, ERROR_STORAGE, "Cannot keep the reply: %s.", strerrordesc_np(-r));
    }
    result->omitted_output_bytes = result->output[STREAM_OUTPUT].omitted;
    buffer_clear(&attempt->reply);
}

static void fail_as_corrupt(Attempt *attempt, const StoredJob *stored) {
    attempt->has_run = true;
    attempt->may_retry = false;
    attempt->result.cause = CAUSE_NOT_STARTED;
    error_format(&attempt->error, ERROR_STORAGE, "It was not run, since its record is damaged: %s.",
                 stored->corruption);
}

typedef struct AttemptStart {
    StoreChange change;
    uint64_t task_id, runner_id;
    uint32_t slot_number;
    StoredJob *job;
} AttemptStart;

static int apply_start(StoreChange *change, Db *db) {
    const AttemptStart *start = CONTAINER_OF(change, AttemptStart, change);
    return store_begin_attempt(db, start->task_id, start->runner_id, start->slot_number, start->job);
}

/* Marks the task as running in the store. Returns 1 with `job` filled in, 0 if the task has no row,
 * STORE_ATTEMPT_HALTED, or a negative errno for a transient failure. */
static int mark_running(Attempt *attempt, Slot *slot, StoredJob *job) {
    Task *task = attempt->task;
    Pool *pool = task->pool;
    AttemptStart start = {
        .change = {.apply = apply_start, .adds_work = true}, .task_id = task->id, .job = job};

    if (!task->is_request) {
        bool had_runner = slot->lease.runner;
        int r = runner_lease_acquire(pool, &slot->lease.runner);
        if (r < 0)
            return r;
        if (!had_runner && !uses_warm_workers(attempt->effective))
            pool_set_start_error(pool, NULL);
        start.runner_id = runner_get_id(slot->lease.runner);
        attempt->slot_number = start.slot_number = attempt->slot_number ?: slot_numbers_acquire(pool);
    }
    return store_commit_and_wait(pool->context->store, &start.change);
}

static void describe_start(Attempt *attempt, const RunnerLease *lease, const StoredJob *job) {
    attempt->start.job = (JobStart){attempt->task->id, job->attempt, attempt->slot_number,
                                    runner_get_id(lease->runner), now_usec(CLOCK_REALTIME)};
}

static int apply_marked_start(StoreChange *change, Db *db) {
    JournaledStart *start = CONTAINER_OF(change, JournaledStart, change);
    return start->has_ended ? 0 : store_record_start(db, &start->job);
}

static void on_marked_start_stored(LoopEvent *event) {
}

int attempt_store_start(const Attempt *attempt, Db *db) {
    return attempt->start.has_ended ? store_record_past_start(db, &attempt->start.job) : 0;
}

/* The alternative to mark_running() that waits for no flush. Returns false unless the task has a start mark.
 */
static bool use_start_mark(Attempt *attempt, const RunnerLease *lease, StoredJob *job) {
    Pool *pool = attempt->task->pool;
    JournaledStart *start = &attempt->start;
    StartMark *mark = start_marks_take(pool, attempt->task->id, job);
    if (!mark)
        return false;

    if (lease->runner && !lease->holds_only_result && runner_is_usable(lease->runner) &&
        !attempt_get_end_cause(attempt)) {
        attempt->slot_number = slot_numbers_acquire(pool);
        describe_start(attempt, lease, job);
        start->is_marked = start_journal_write_start(pool->context->runners, &start->job, &start->cell) >= 0;
    }
    if (!start->is_marked) {
        start_mark_revoke(mark);
        return false;
    }

    start_mark_free(mark);
    start->change = (StoreChange){
        .event.dispatch = on_marked_start_stored, .apply = apply_marked_start, .retry_on_error = true};
    store_commit_deferred(pool->context->store, &start->change);
    return true;
}

static void run_stored(Attempt *attempt, Slot *slot) {
    _cleanup_(stored_job_clear) StoredJob job = {};
    bool is_marked = !attempt->task->is_request && use_start_mark(attempt, &slot->lease, &job);
    int r = is_marked;
    while (!is_marked && !attempt_get_end_cause(attempt) && (r = mark_running(attempt, slot, &job)) < 0)
        attempt_wait_for_resources();
    if (r == 0 || r == STORE_ATTEMPT_HALTED)
        attempt_cancel(attempt->task, attempt_get_end_cause(attempt) ?: r == 0 ? CAUSE_CANCEL : CAUSE_HALT);
    if (r != 1)
        return;

    attempt->is_marked_running = true;
    attempt->may_have_halt_group = job.spec.halt_group != 0;
    attempt->number = job.attempt;
    attempt->may_retry = job.attempt <= job.spec.retries;
    if (!is_marked && !attempt->task->is_request)
        describe_start(attempt, &slot->lease, &job);
    if (attempt_get_end_cause(attempt))
        return;
    if (job.corruption)
        fail_as_corrupt(attempt, &job);
    else if (attempt->task->is_request)
        run_stored_request(attempt, &job, &slot->worker);
    else
        run_command(attempt, &job, &slot->lease);
    attempt->start.has_ended = is_marked && attempt->has_run;
}

static void take_adopted_state(Attempt *attempt) {
    AdoptedAttempt *adopted = &attempt->task->extension->adopted;
    attempt->may_have_halt_group = true;
    attempt->is_marked_running = true;
    attempt->number = adopted->number;
    attempt->may_retry = adopted->may_retry;
    attempt->is_orphaned_run = adopted->is_attached;
    attempt->slot_number = TAKE(adopted->slot_number, 0);
}

/* Returns the runner, whose record must be kept until the result is committed. */
static Runner *run_adopted(Attempt *attempt) {
    Task *task = attempt->task;
    AdoptedAttempt *adopted = &task->extension->adopted;
    take_adopted_state(attempt);

    /* Its part may have been suspended, and a suspension ends with its daemon. */
    if (task_get_part(task))
        attempt_kill(task, SIGCONT);

    Runner *runner = NULL;
    if (adopted->runner_id) {
        while (runner_adopt(task->pool->context->runners, adopted->runner_id, task->id, adopted->number,
                            &runner) < 0)
            attempt_wait_for_resources();
        await_command(attempt, runner);
    } else {
        attempt->has_run = true;
        attempt->result.cause = CAUSE_VANISHED;
        error_format(&attempt->error, ERROR_FAILED, "The service went down while a worker had the request.");
    }
    adopted->is_pending = false;
    return runner;
}

static void finish_attempt(Attempt *attempt, AttemptCallback *on_finished) {
    TaskCause end_cause = attempt_end(attempt);
    if (attempt->result.error[0] && attempt->error.kind == ERROR_NONE)
        error_format(&attempt->error, ERROR_FAILED, "%s", attempt->result.error);
    attempt->result.finish_time = attempt->result.finish_time ?: now_usec(CLOCK_REALTIME);
    on_finished(attempt, end_cause);
}

void attempt_finish_adopted(Attempt *attempt, Task *task, const RunnerResult *result,
                            AttemptCallback *on_finished) {
    attempt_begin(attempt, task);
    take_adopted_state(attempt);
    attempt->has_run = true;
    attempt->result = *result;
    task->extension->adopted.is_pending = false;
    finish_attempt(attempt, on_finished);
}

void attempt_release_journal_cell(const Attempt *attempt) {
    if (attempt->start.cell)
        start_journal_release_cell(attempt->start.cell, !attempt->has_run);
}

void attempt_run(Attempt *attempt, Task *task, AttemptCallback *on_finished) {
    const Context *context = task->pool->context;
    Slot *slot = executor_worker_data();
    Runner *adopted_runner = NULL;
    attempt_begin(attempt, task);
    runner_lease_mark_busy(&slot->lease);

    if (task_is_call(task))
        worker_serve(
            &slot->worker, attempt, &task->extension->request,
            job_get_timeout(task, attempt->effective, task->extension->timeout_usec, CALL_TIMEOUT_USEC));
    else if (task_is_adopted(task))
        adopted_runner = run_adopted(attempt);
    else
        run_stored(attempt, slot);

    finish_attempt(attempt, on_finished);

    /* `attempt` and `task` may be freed by now. The task's client does not wait for these steps. */
    runner_lease_release(context, adopted_runner);
    runner_lease_mark_idle(&slot->lease);
    worker_recover(&slot->worker);
}
