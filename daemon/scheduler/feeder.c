#include "feeder.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "admission.h"
#include "base/log.h"
#include "base/timer.h"
#include "core/part-change.h"
#include "core/pool-status.h"
#include "part-commands.h"
#include "store/history-clock.h"
#include "store/part-outcomes.h"

#define WINDOW_TASKS 4096
#define WINDOW_TASKS_PER_SLOT 2
#define FIRST_ROUND_TASKS 64 /* few, so that the first task starts at once */
#define ROUND_TASKS 512
#define RETRY_USEC (250 * USEC_PER_MSEC)

typedef struct Round {
    AdmissionRound admission;
    AdmissionResult result;
    Submission submission;
    PartCommands commands;
    Part *part;
} Round;

static void round_free(Round *round) {
    submission_clear(&round->submission);
    buffer_clear(&round->result.ids);
    buffer_clear(&round->commands.ranges);
    pool_unref(round->admission.pool);
    part_unref(round->part);
    free(round);
}

DEFINE_CLEANUP(Round *, round_free)

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata) {
    Part *part = userdata;
    timer_stop(&part->feeder.timer);
    feeder_schedule(part);
    part_unref(part);
    return 0;
}

static void on_timer_retry(Waiter *waiter, const TaskOutcome *unused) {
    on_timer(NULL, 0, CONTAINER_OF(waiter, Part, feeder.timer_retry));
}

static bool is_delayed(const Part *part) {
    return part->feeder.timer || waiter_is_waiting(&part->feeder.timer_retry);
}

/* For a full disk, a full quota or a lack of memory. */
static void retry_later(Part *part) {
    const Context *context = part->registry->context;
    if (!is_delayed(part) &&
        timer_start(context->event, &part->feeder.timer, RETRY_USEC, on_timer, part_ref(part)) < 0)
        retry_timer_schedule(context->retry_timer, &part->feeder.timer_retry, on_timer_retry);
}

static void attach_pool(Part *part) {
    Pool *pool = pool_lookup(part->registry, part->executor);
    if (!pool || !pool->executor || executor_reserve(pool->executor) < 0) {
        part->feeder.failure_cause = CAUSE_SHUTDOWN;
        return;
    }
    part->feeder.pool = pool_ref(pool);
    LIST_INSERT_HEAD(&pool->feeding_parts, part, feeder.link);
}

static void detach_pool(Part *part) {
    Pool *pool = TAKE_PTR(part->feeder.pool);
    LIST_REMOVE(part, feeder.link);
    executor_unreserve(pool->executor);
    pool_check_idle(pool);
    pool_unref(pool);
}

/* The number of tasks for the next round. */
static size_t get_round_size(const Part *part) {
    Pool *pool = part->feeder.pool;
    uint64_t slot_count = SETTING_OF(pool->effective, MAXIMUM_POOL_SIZE).number;
    bool is_automatic = part->row.items_per_task == ITEMS_AUTOMATIC;
    uint64_t window = MAX(slot_count * WINDOW_TASKS_PER_SLOT, is_automatic ? 0 : WINDOW_TASKS);

    /* A large window is refilled in whole rounds, which share the cost of a commit. */
    if (part->task_count + (is_automatic ? 1 : ROUND_TASKS) > window)
        return 0;
    uint64_t size = MIN(window - part->task_count, part->task_count > 0 ? ROUND_TASKS : FIRST_ROUND_TASKS);

    ExecutorStats stats;
    executor_get_stats(pool->executor, &stats);
    uint64_t capacity =
        SETTING_OF(pool->effective, QUEUE_CAPACITY).number + (pool->paused ? stats.active_count : slot_count);
    uint64_t used = MAX((uint64_t)stats.queue_size + stats.active_count, part->task_count);
    if (used + size > capacity || pool->has_blocked_submissions)
        pool_arm_change_event(pool);
    return pool->has_blocked_submissions || used >= capacity ? 0 : MIN(size, capacity - used);
}

static int apply_dependencies_met(Db *db, const PartRow *row, uint64_t set_id) {
    return row->dependency_set_id == set_id ? store_clear_part_dependencies(db, row) : 0;
}

static void on_round_committed(AdmissionRound *admission) {
    _cleanup_(round_freep) Round *round = CONTAINER_OF(admission, Round, admission);
    Part *part = round->part;
    part->feeder.has_round = false;
    if (round->result.error.kind != ERROR_NONE)
        retry_later(part);
    if (admission->change.result <= 0) {
        part_notify_change(part);
        return;
    }

    const ItemRange *last = &admission->tasks.ranges[admission->tasks.count - 1];
    PartRow row = part->row;
    row.has_after_label = round->submission.spec.after_label;
    if (round->commands.is_retry) {
        row.retry_item = last->first + last->count;
    } else {
        row.next_item = last->first + last->count;
        row.next_sequence_number = last->sequence_number + 1;
    }

    /* The part waits only once, so later tasks do not depend on what happens to its dependencies. */
    uint64_t set_id = round->submission.retry.dependency_set_id;
    if (set_id != 0 && admission->tasks.stored_set_id == 0)
        part_update(part, apply_dependencies_met, set_id);
    part_set_row(part, &row);
}

static int apply_retry_end(Db *db, const PartRow *row, uint64_t unused) {
    return store_stop_part(db, row->id, CAUSE_NONE);
}

static int apply_invalid_items(Db *db, const PartRow *row, uint64_t count) {
    return store_add_outcome(db, row->id, (ItemRange){row->next_item, count, row->next_sequence_number},
                             TASK_FAILED, CAUSE_NOT_STARTED);
}

static int finish_empty_round(Part *part, const PartCommands *commands) {
    if (commands->is_retry_finished)
        return part_update(part, apply_retry_end, 0);
    if (commands->is_retry) {
        /* The items that this skips can never await the retry, so the cursor need not be stored. */
        PartRow row = part->row;
        row.retry_item = commands->retry_cursor;
        part_set_row(part, &row);
    }
    if (commands->invalid_range.count == 0)
        return 0;

    log_executor(LOG_WARNING, part->executor, "Item %llu of part %llu has failed: %s",
                 (unsigned long long)commands->invalid_range.first, (unsigned long long)part->row.id,
                 commands->error.message);
    int r = part_update(part, apply_invalid_items, commands->invalid_range.count);
    if (r >= 0 && part->row.has_halt_group)
        part->feeder.failure_cause = CAUSE_HALT;
    return r;
}

static int prepare_round(Round *round, size_t task_count) {
    Part *part = round->part;
    Submission *submission = &round->submission;
    _cleanup_(part_definition_clear) PartDefinition definition = {};
    int r = store_read_part_definition(store_get_loop_db(part->registry->context->store), part->row.id, true,
                                       &definition);
    if (r == 0)
        part->feeder.failure_cause = CAUSE_VANISHED;
    if (r <= 0)
        return r ?: -EUCLEAN;
    r = part_commands_build(part, &definition, task_count, &submission->commands, &round->commands);
    if (r < 0)
        return r;

    submission->spec = TAKE(definition.spec, (TaskSpec){});
    submission->spec.label = strdup(part->label);
    submission->delay_usec = usec_sub(part->row.due_time, history_clock_now());
    submission->is_held = part->row.is_held;
    submission->retry.dependency_set_id = part->row.dependency_set_id;
    submission->items =
        (ItemSource){part, (const ItemRange *)round->commands.ranges.data, round->commands.is_retry};
    return submission->spec.label ? buffer_reserve(&round->result.ids, task_count * sizeof(uint64_t))
                                  : -ENOMEM;
}

static int start_round(Part *part, size_t task_count) {
    Pool *pool = part->feeder.pool;
    _cleanup_(round_freep) Round *round = calloc(1, sizeof(Round));
    if (!round)
        return -ENOMEM;
    round->part = part_ref(part);
    submission_init(&round->submission, SUBMISSION_PART, part->owner);
    int r = prepare_round(round, task_count);
    if (r < 0 || round->commands.ranges.size == 0)
        return r < 0 ? r : finish_empty_round(part, &round->commands);

    AdmissionRound *admission = &round->admission;
    *admission =
        (AdmissionRound){&round->submission, pool_ref(pool), pool->components.admissions->dependencies,
                         &round->result, on_round_committed};
    admission_round_run(admission, true);
    if (!admission->is_committing)
        return -EAGAIN;

    part->feeder.has_round = true;
    TAKE_PTR(round);
    return 0;
}

static int apply_erasure(Db *db, const PartRow *row, uint64_t unused) {
    return store_erase_part_if_succeeded(db, row->id);
}

/* Starts at most one change. Its completion schedules the part again. */
static int advance_part(Part *part) {
    PartFeeder *feeder = &part->feeder;
    if (feeder->failure_cause) {
        int r = part_stop(part, feeder->failure_cause);
        feeder->failure_cause = r < 0 ? feeder->failure_cause : CAUSE_NONE;
        return r;
    }
    if (feeder->has_round || part->change_count > 0 || is_delayed(part))
        return 0;

    if (!part_is_busy(part)) {
        bool may_erase = part->row.is_input_complete && !part->row.is_erased && !feeder->has_checked_success;
        feeder->has_checked_success = true;
        return may_erase ? part_update(part, apply_erasure, 0) : 0;
    }
    feeder->has_checked_success = false;
    size_t task_count =
        feeder->pool && !feeder->pool->end_cause && part->suspension_count == 0 ? get_round_size(part) : 0;
    return task_count > 0 ? start_round(part, task_count) : 0;
}

static void on_scheduled(LoopEvent *event) {
    _cleanup_(part_unrefp) Part *part = CONTAINER_OF(event, Part, feeder.event);
    PartFeeder *feeder = &part->feeder;
    feeder->is_scheduled = false;

    if (!part_is_busy(part))
        waiters_wake(&part->idle_waiters, NULL);
    if (!part->registry->pools.is_stopping && advance_part(part) < 0)
        retry_later(part);
    if (!feeder->has_round && !feeder->is_scheduled && (part->change_count == 0 || !feeder->pool))
        waiters_wake(&feeder->waiters, NULL);
}

void feeder_schedule(Part *part) {
    if (TAKE(part->feeder.is_scheduled, true))
        return;
    part->feeder.event.dispatch = on_scheduled;
    loop_queue_post(part->registry->context->loop_queue, &part_ref(part)->feeder.event);
}

static void on_part_changed(Listener *listener, Part *part) {
    bool needs_pool = part_has_pending_items(part) && !part->registry->pools.is_stopping;
    feeder_schedule(part);
    if (needs_pool && !part->feeder.pool)
        attach_pool(part);
    else if (!needs_pool && part->feeder.pool)
        detach_pool(part);
}

static void schedule_pool_parts(Pool *pool) {
    Part *part;
    LIST_FOREACH(part, &pool->feeding_parts, feeder.link)
        feeder_schedule(part);
}

static void on_capacity_changed(Listener *listener, Pool *pool) {
    schedule_pool_parts(pool);
}

static void on_settings_changed(Listener *listener, Pool *pool, SettingSet changed) {
    schedule_pool_parts(pool);
}

/* It also covers a change of capacity while those were being coalesced. */
static void on_status_changed(Listener *listener, Pool *pool, const PoolStatus *before,
                              const PoolStatus *after) {
    schedule_pool_parts(pool);
}

static void on_attempt_finished(Listener *listener, const Task *task, const RunnerResult *result,
                                uint64_t queue_wait_usec) {
    Part *part = task_get_part(task);
    if (part && result->cause == CAUSE_NONE)
        chunk_sizer_add_run(&part->feeder.sizer, task->extension->item_count, result->run_usec);
}

static void on_task_finished(Listener *listener, const Task *task, const TaskOutcome *outcome) {
    Part *part = task_get_part(task);
    if (!part)
        return;
    if (outcome->state != TASK_CANCELLED && outcome->state != TASK_DISCARDED)
        part_count_finished(part, task->extension->item_count);

    bool has_failed = outcome->state != TASK_SUCCEEDED && outcome->state != TASK_DISCARDED;
    bool may_make_tasks =
        part->row.retry_states ||
        (!part->row.stop_cause && (!part->row.is_input_complete || part_has_pending_items(part)));
    if (!has_failed || !may_make_tasks || task->id <= part->retry_last_id)
        return;
    if (outcome->cause == CAUSE_DEPENDENCY &&
        (part->row.dependency_set_id || task->failed_dependency.is_label))
        part->feeder.failure_cause = CAUSE_DEPENDENCY;
    else if (part->row.has_halt_group)
        part->feeder.failure_cause = CAUSE_HALT;
}

void feeders_end(Pool *pool) {
    Part *part;
    while (pool->end_cause == CAUSE_STOP && (part = LIST_FIRST(&pool->feeding_parts)))
        detach_pool(part);
    LIST_FOREACH(part, &pool->feeding_parts, feeder.link)
        if (part_stop(part, pool->end_cause) < 0)
            part->feeder.failure_cause = pool->end_cause;
    schedule_pool_parts(pool);
}

void feeders_subscribe(Listener *listener, Registry *registry) {
    *listener = (Listener){
        .on_part_changed = on_part_changed,
        .on_capacity_changed = on_capacity_changed,
        .on_settings_changed = on_settings_changed,
        .on_status_changed = on_status_changed,
        .on_attempt_finished = on_attempt_finished,
        .on_task_finished = on_task_finished,
    };
    registry_subscribe(registry, listener);
}
