#include "batch-watch.h"

#include <string.h>

#include "core/part.h"
#include "core/task.h"

/* It outlives a watch that is stopped while it runs. */
typedef struct BatchQuery {
    StoreQuery query;
    BatchWatch *watch;
    BatchSummary summary;
    bool exists;
    uid_t owner;
    char label[];
} BatchQuery;

static void on_wakeup(Waiter *waiter, const TaskOutcome *unused);

static int read_summary(StoreQuery *store_query, Db *db) {
    BatchQuery *query = CONTAINER_OF(store_query, BatchQuery, query);
    int r = store_summarize_batch(db, query->owner, query->label, &query->summary);
    query->exists = r > 0;
    return r;
}

static void check_later(BatchWatch *watch) {
    retry_timer_schedule(watch->registry->context->retry_timer, &watch->waiter, on_wakeup);
}

static void wait_for(BatchWatch *watch, Waiters *waiters) {
    watch->waiter.wake = on_wakeup;
    waiter_add(waiters, &watch->waiter);
}

static bool wait_for_busy_part(BatchWatch *watch) {
    Part *part = batch_find_busy_part(watch->registry, watch->owner, watch->label, 0);
    if (part)
        wait_for(watch, &part->idle_waiters);
    return part;
}

static BatchResult get_result(const BatchQuery *query) {
    const BatchSummary *summary = &query->summary;
    if (!query->exists)
        return BATCH_MISSING;
    return summary->is_input_complete && item_counts_sum(&summary->counts, ~(1U << TASK_SUCCEEDED)) == 0
               ? BATCH_SUCCEEDED
               : BATCH_FAILED;
}

/* Whether a part's input was completed or appended to after the snapshot. */
static bool is_outdated(Registry *registry, const BatchSummary *summary) {
    for (size_t i = 0; i < batch_summary_get_part_count(summary); i++) {
        const PartRow *row = &batch_summary_get_part(summary, i)->row;
        const Part *part = part_lookup(registry, row->id);
        if (!part || part->row.item_count != row->item_count ||
            part->row.is_input_complete != row->is_input_complete)
            return true;
    }
    return false;
}

static void evaluate_summary(BatchWatch *watch, const BatchQuery *query) {
    const BatchSummary *summary = &query->summary;
    if (wait_for_busy_part(watch))
        return;

    Task *task = task_lookup(watch->registry, summary->last_unfinished_id);
    if (task) {
        wait_for(watch, &task->waiters);
    } else if (query->query.error.kind != ERROR_NONE ||
               item_counts_sum(&summary->counts, STATES_UNFINISHED) > 0 ||
               is_outdated(watch->registry, summary)) {
        check_later(watch);
    } else {
        batch_watch_stop(watch);
        watch->result = get_result(query);
        watch->summary = summary;
        watch->on_finished(watch);
    }
}

static void on_summary_read(LoopEvent *event) {
    _cleanup_free_ BatchQuery *query = CONTAINER_OF(event, BatchQuery, query.event);
    if (query->watch) {
        query->watch->query = NULL;
        evaluate_summary(query->watch, query);
    }
    batch_summary_clear(&query->summary);
}

static void check_batch(BatchWatch *watch) {
    if (wait_for_busy_part(watch))
        return;

    _cleanup_free_ BatchQuery *query = malloc(sizeof(BatchQuery) + strlen(watch->label) + 1);
    if (query) {
        *query = (BatchQuery){
            {.event.dispatch = on_summary_read, .run = read_summary}, watch, .owner = watch->owner};
        memcpy(query->label, watch->label, strlen(watch->label) + 1);
    }
    if (query && store_submit_query(watch->registry->context->store, &query->query, &(Error){}) >= 0)
        watch->query = TAKE_PTR(query);
    else
        check_later(watch);
}

static void on_wakeup(Waiter *waiter, const TaskOutcome *unused) {
    check_batch(CONTAINER_OF(waiter, BatchWatch, waiter));
}

int batch_watch_start(BatchWatch *watch, Registry *registry, uid_t owner, const char *label,
                      void (*on_finished)(BatchWatch *watch), Error *error) {
    *watch = (BatchWatch){
        .registry = registry, .owner = owner, .label = strdup(label), .on_finished = on_finished};
    if (!watch->label)
        return error_no_memory(error);
    check_batch(watch);
    return 0;
}

void batch_watch_stop(BatchWatch *watch) {
    if (watch->query)
        TAKE_PTR(watch->query)->watch = NULL;
    waiter_remove(&watch->waiter);
    free(TAKE_PTR(watch->label));
}
