#include "start-recovery.h"

#include <errno.h>
#include <stdio.h>

#include "basic/clock.h"
#include "store/tasks.h"

struct StartRecovery {
    Store *store;
    OldJournals journals;
    StoreChange barrier;
};

StartRecovery *start_recovery_free(StartRecovery *recovery) {
    if (recovery)
        old_journals_close(&recovery->journals, false);
    free(recovery);
    return NULL;
}

int start_recovery_new(const Context *context, StartRecovery **ret) {
    StartRecovery *recovery = malloc(sizeof(StartRecovery));
    if (!recovery)
        return -ENOMEM;
    recovery->store = context->store;
    int r = old_journals_open(&recovery->journals, context->runners);
    if (r < 0)
        start_recovery_free(recovery);
    else
        *ret = recovery;
    return r;
}

typedef struct MarkResolution {
    StoreChange change;
    bool has_started;
    JobStart start;
} MarkResolution;

static int apply_resolution(StoreChange *change, Db *db) {
    const MarkResolution *resolution = CONTAINER_OF(change, MarkResolution, change);
    return resolution->has_started ? store_record_start(db, &resolution->start)
                                   : store_clear_start_mark(db, resolution->start.task_id);
}

static void on_resolution_stored(LoopEvent *event) {
    free(CONTAINER_OF(event, MarkResolution, change.event));
}

/* Returns as old_journals_find_start(), or -ENOMEM. */
static int resolve_mark(StartRecovery *recovery, UnfinishedTask *row) {
    MarkResolution *resolution = malloc(sizeof(MarkResolution));
    if (!resolution)
        return -ENOMEM;
    JobStart start = {
        .task_id = row->id, .attempt = row->attempt + 1, .start_time = now_usec(CLOCK_REALTIME)};
    int r = old_journals_find_start(&recovery->journals, row->start_mark, row->id, start.attempt, &start);
    if (r != 0) {
        row->state = TASK_RUNNING;
        row->attempt = start.attempt;
        row->runner = start.runner_id;
        row->slot_number = start.slot_number;
    }

    *resolution = (MarkResolution){
        {.event.dispatch = on_resolution_stored, .apply = apply_resolution, .retry_on_error = true},
        r != 0,
        start,
    };
    store_commit_deferred(recovery->store, &resolution->change);
    return r;
}

int start_recovery_update_task(StartRecovery *recovery, UnfinishedTask *row, RunnerResult *ret_result) {
    int r = row->start_mark && row->state < TASK_RUNNING ? resolve_mark(recovery, row) : 0;
    if (r == -ENOMEM || row->state != TASK_RUNNING)
        return r;
    if (r >= 0)
        r = old_journals_find_result(
            &recovery->journals,
            &(JobStart){.task_id = row->id, .attempt = row->attempt, .runner_id = row->runner}, ret_result);
    if (r >= 0)
        return r;

    *ret_result = (RunnerResult){.cause = CAUSE_VANISHED, .exit_code = -1};
    snprintf(ret_result->error, sizeof(ret_result->error), "%s",
             r == -ESTALE ? "It may have started, and the start journal is missing or damaged, as after a "
                            "restart of the machine"
                          : "Its result in the start journal is damaged");
    return 1;
}

static void on_results_stored(LoopEvent *event) {
    _cleanup_free_ StartRecovery *recovery = CONTAINER_OF(event, StartRecovery, barrier.event);
    old_journals_close(&recovery->journals, true);
}

void start_recovery_finish(StartRecovery *recovery) {
    if (recovery->journals.files.size == 0) {
        start_recovery_free(recovery);
        return;
    }
    recovery->barrier = (StoreChange){.event.dispatch = on_results_stored, .retry_on_error = true};
    store_commit(recovery->store, &recovery->barrier);
}
