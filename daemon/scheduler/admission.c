#include "admission.h"

#include <stdio.h>

#include "base/timer.h"
#include "basic/units.h"
#include "core/pool-status.h"

void admission_queue_init(AdmissionQueue *queue, Pool *pool, DependencyIndex *dependencies) {
    TAILQ_INIT(&queue->blocked);
    queue->dependencies = dependencies;
    pool->components.admissions = queue;
}

static Admission *get_first_blocked(const Pool *pool) {
    return TAILQ_FIRST(&pool->components.admissions->blocked);
}

static void run_round(Admission *admission) {
    Pool *pool = admission->round.pool;
    if (pool_check_running(pool, &admission->result.error) < 0) {
        pool_count_rejection(pool);
        return;
    }

    /* No submission may overtake a blocked one. */
    const Admission *first = get_first_blocked(pool);
    admission_round_run(&admission->round, !first || first == admission);
}

static int on_block_timeout(sd_event_source *source, uint64_t usec, void *userdata) {
    Admission *admission = userdata;
    pool_count_rejection(admission->round.pool);
    admission_stop_waiting(admission);
    return 0;
}

static void block_admission(Admission *admission) {
    Pool *pool = admission->round.pool;
    if (timer_start(pool->context->event, &admission->block_timer, admission->round.submission->block_usec,
                    on_block_timeout, admission) < 0) {
        error_no_memory(&admission->result.error);
        return;
    }
    TAILQ_INSERT_TAIL(&pool->components.admissions->blocked, admission, link);
    admission->is_blocked = true;
    pool_set_blocked(pool, true);

    /* Capacity may have become free since the offer, while changes were being coalesced. */
    pool_arm_change_event(pool);
    pool_notify_change(pool);
}

/* Runs a round if possible. Then the admission waits for capacity or for the store, or is finished. */
static void advance_admission(Admission *admission) {
    AdmissionRound *round = &admission->round;
    Pool *pool = round->pool;
    if (admission_round_has_remaining(round) && !round->is_committing)
        run_round(admission);
    if (admission_round_has_remaining(round) && !admission->is_blocked)
        block_admission(admission);
    if (admission_round_has_remaining(round))
        return;

    if (TAKE(admission->is_blocked, false)) {
        TAILQ_REMOVE(&pool->components.admissions->blocked, admission, link);
        pool_set_blocked(pool, get_first_blocked(pool));
    }
    timer_stop(&admission->block_timer);
    if (round->is_committing)
        return;

    account_release(round->submission->owner, QUOTA_MEMORY, admission->charged_bytes);
    admission->on_finished(admission);
    pool_unref(pool);
}

void admissions_resume(Pool *pool) {
    for (Admission *first; (first = get_first_blocked(pool));) {
        pool_arm_change_event(pool);
        advance_admission(first);
        if (get_first_blocked(pool) == first)
            return;
    }
}

static void on_capacity_changed(Listener *listener, Pool *pool) {
    admissions_resume(pool);
}

void admissions_subscribe(Listener *listener, Registry *registry) {
    *listener = (Listener){.on_capacity_changed = on_capacity_changed};
    registry_subscribe(registry, listener);
}

static void on_round_committed(AdmissionRound *round) {
    Pool *pool = pool_ref(round->pool);
    if (!admission_round_has_remaining(round))
        advance_admission(CONTAINER_OF(round, Admission, round));
    admissions_resume(pool);
    pool_unref(pool);
}

void admission_stop_waiting(Admission *admission) {
    if (!admission->is_blocked)
        return;

    Pool *pool = pool_ref(admission->round.pool);
    char span[UNITS_TEXT_MAX], advice[2 * UNITS_TEXT_MAX];
    snprintf(advice, sizeof(advice), "no capacity became free within %s",
             format_timespan(span, admission->round.submission->block_usec));
    admission_round_reject_as_full(&admission->round, ERROR_REJECTED, advice);
    advance_admission(admission);
    admissions_resume(pool);
    pool_unref(pool);
}

int admission_start(Admission *admission, Submission *submission, Pool *pool, AdmissionCallback *on_finished,
                    Error *error) {
    size_t id_bytes = submission->kind == SUBMISSION_CALL
                          ? 0
                          : commands_get_count(&submission->commands) * sizeof(uint64_t);
    if (id_bytes > 0 && buffer_reserve(&admission->result.ids, id_bytes) < 0)
        return error_no_memory(error);

    admission->charged_bytes = submission->commands.arguments.size +
                               task_spec_get_shared_bytes(&submission->spec) + submission->after.size +
                               id_bytes;
    int r = account_charge(submission->owner, QUOTA_MEMORY, admission->charged_bytes, error);
    if (r < 0)
        return r;

    admission->on_finished = on_finished;
    admission->round.submission = submission;
    admission->round.pool = pool_ref(pool);
    admission->round.dependencies = pool->components.admissions->dependencies;
    admission->round.result = &admission->result;
    admission->round.on_committed = on_round_committed;
    advance_admission(admission);
    return 0;
}

void admission_clear(Admission *admission) {
    buffer_clear(&admission->result.ids);
}
