#include "purge.h"

#include <string.h>
#include <sys/param.h>

#include "basic/clock.h"
#include "fair-share.h"
#include "output.h"
#include "store/deleted-counts.h"
#include "store/history-clock.h"
#include "store/tasks.h"

#define PAGE_TASKS 2048
#define STEP_BYTES (8 << 20)

typedef struct Purge {
    PurgeRequest *request;
    uint64_t cutoff;
    FairShare *shares;
    uint64_t oldest_finish_time;
    bool only_expired;

    StoreChange change;
    uint64_t last_sequence;
    size_t count;
    uint64_t ids[PAGE_TASKS], bytes[PAGE_TASKS];
    size_t first, step; /* the part of `ids` that is being deleted */
} Purge;

static bool is_retained(const Purge *purge, const TaskSummary *task) {
    bool is_covered = retention_index_covers_task(purge->request->retentions, task);
    purge->request->has_retained_tasks |= is_covered;
    return is_covered;
}

static int add_to_totals(const TaskSummary *task, void *userdata) {
    Purge *purge = userdata;
    if (is_retained(purge, task))
        return 0;
    purge->oldest_finish_time = MIN(purge->oldest_finish_time, task->finish_time);
    return fair_share_add(purge->shares, task);
}

static int select_task(const TaskSummary *task, void *userdata) {
    Purge *purge = userdata;
    purge->last_sequence = task->finish_sequence;
    if (is_retained(purge, task))
        return 0;

    if (purge->only_expired ? task->finish_time < purge->cutoff
                            : fair_share_should_delete(purge->shares, task)) {
        purge->bytes[purge->count] = task->bytes;
        purge->ids[purge->count++] = task->id;
        fair_share_remove(purge->shares, task);
    } else {
        purge->oldest_finish_time = MIN(purge->oldest_finish_time, task->finish_time);
    }
    return 0;
}

static int apply_deletion(StoreChange *change, Db *db) {
    const Purge *purge = CONTAINER_OF(change, Purge, change);
    return store_delete_tasks(db, purge->ids + purge->first, purge->step, purge->only_expired);
}

/* Limits a step to STEP_BYTES, since deleted data is overwritten while other commits wait. */
static size_t get_step_size(const Purge *purge, size_t step_max) {
    size_t step = 0;
    for (uint64_t bytes = 0; step < MIN(step_max, purge->count - purge->first) && bytes < STEP_BYTES; step++)
        bytes += purge->bytes[purge->first + step];
    return step;
}

/* A deletion needs space in the write-ahead log, so after a write error the step size is halved. */
static int delete_selected(Purge *purge, Error *error) {
    const Context *context = purge->request->context;

    /* Files are deleted first: that frees space, and a crash leaves no file without a row. */
    for (size_t i = 0; i < purge->count; i++)
        output_delete(context, purge->ids[i]);

    size_t step_max = purge->count;
    for (purge->first = 0; purge->first < purge->count;) {
        purge->step = get_step_size(purge, step_max);
        int r = store_commit_and_wait(context->store, &purge->change);
        if (r >= 0) {
            purge->request->deleted_count += (uint64_t)r;
            purge->first += purge->step;
        } else if (purge->step > 1) {
            step_max = purge->step / 2;
        } else {
            return store_get_write_error(context->store, error);
        }
    }
    return 0;
}

/* Scans by finish_sequence, since a long-running task has an old id but a new result. */
static int delete_in_pages(Purge *purge, Db *db, TaskFilter page, Error *error) {
    page.by_sequence = true;
    page.limit = PAGE_TASKS;
    for (int row_count = PAGE_TASKS; page.states && row_count == PAGE_TASKS &&
                                     (purge->only_expired || fair_share_is_over_limit(purge->shares));) {
        purge->count = 0;
        row_count = store_scan_tasks(db, &page, select_task, purge);
        if (row_count < 0)
            return row_count;
        page.finished_after = purge->last_sequence;
        int r = delete_selected(purge, error);
        if (r < 0)
            return r;
    }
    return 0;
}

typedef struct CountPurge {
    StoreChange change;
    RetentionIndex *retentions;
    const TaskFilter *filter;
    bool resets;
    Buffer awaited_executors; /* an index of the names */
    uint64_t cutoff;
    Db *writer_db; /* NULL during the read-only check for a match */
    bool has_match;
} CountPurge;

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int on_obsolete_count(const CountKey *key, void *userdata) {
    CountPurge *purge = userdata;
    if (retention_index_covers(purge->retentions, key->executor, key->label, key->owner) ||
        nulstr_index_contains(&purge->awaited_executors, compare_names, key->executor))
        return 0;
    purge->has_match = true;
    if (!purge->writer_db)
        return 1;
    int r = store_delete_count(purge->writer_db, key);
    return r < 0 ? r : 0;
}

static int visit_obsolete_counts(CountPurge *purge, Db *db) {
    return purge->resets
               ? store_visit_counts_without_tasks(db, purge->filter, on_obsolete_count, purge)
               : store_visit_expired_counts(db, purge->filter, purge->cutoff, on_obsolete_count, purge);
}

static int apply_count_deletion(StoreChange *change, Db *db) {
    CountPurge *purge = CONTAINER_OF(change, CountPurge, change);
    purge->writer_db = db;
    return visit_obsolete_counts(purge, db);
}

/* Reads first, since most purges match no count and need no transaction. */
static int purge_counts(const PurgeRequest *request, Db *db, uint64_t cutoff, Error *error) {
    const Context *context = request->context;
    CountPurge purge = {
        .change.apply = apply_count_deletion,
        .retentions = request->retentions,
        .filter = &request->filter,
        .resets = request->resets_counts,
        .cutoff = cutoff,
    };
    int r = nulstr_build_index(&request->awaited_executors, compare_names, &purge.awaited_executors);
    if (r >= 0)
        r = visit_obsolete_counts(&purge, db);
    if (r >= 0 && purge.has_match && store_commit_and_wait(context->store, &purge.change) < 0)
        r = store_get_write_error(context->store, error);
    buffer_clear(&purge.awaited_executors);
    return r;
}

void purge_request_clear(PurgeRequest *request) {
    task_filter_clear(&request->filter);
    buffer_clear(&request->awaited_executors);
    buffer_clear(&request->deleted_part_ids);
}

int purge_run(PurgeRequest *request, Db *db, Error *error) {
    const TaskFilter *filter = &request->filter;
    const HistoryLimits *limits = &request->limits;
    TaskFilter finished = *filter;
    finished.states = (filter->states ?: STATES_ALL) & STATES_FINISHED;
    finished.unreferenced = true;
    finished.reverse = false;
    finished.limit = 0;

    _cleanup_(fair_share_clear)
        FairShare shares = {.limit = {[DIMENSION_TASKS] = limits->count, [DIMENSION_BYTES] = limits->bytes}};
    Purge purge = {
        .request = request,
        .cutoff = usec_sub(history_clock_now(), limits->age_usec),
        .shares = &shares,
        .oldest_finish_time = UINT64_MAX,
        .change.apply = apply_deletion,
    };
    int r = finished.states ? store_scan_tasks(db, &finished, add_to_totals, &purge) : 0;

    if (r >= 0 && purge.oldest_finish_time < purge.cutoff) {
        purge.only_expired = true;
        purge.oldest_finish_time = UINT64_MAX;
        r = delete_in_pages(&purge, db, finished, error);
        purge.only_expired = false;
    }

    fair_share_compute(&shares);
    TaskFilter successes = finished;
    successes.states &= 1U << TASK_SUCCEEDED;
    finished.states &= ~successes.states;
    if (r >= 0)
        r = delete_in_pages(&purge, db, successes, error);
    if (r >= 0)
        r = delete_in_pages(&purge, db, finished, error);

    request->remaining = (HistoryTotals){shares.total[DIMENSION_TASKS], shares.total[DIMENSION_BYTES],
                                         purge.oldest_finish_time, UINT64_MAX};
    if (r >= 0 && (request->resets_counts || purge.cutoff > 0))
        r = purge_counts(request, db, purge.cutoff, error);
    if (r >= 0 && limits->age_usec != USEC_INFINITY)
        r = store_find_oldest_count(db, filter, purge.cutoff, &request->remaining.oldest_count_time);
    return r;
}
