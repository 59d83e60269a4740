#include "task-cancellation.h"

#include <string.h>

#include "core/part-change.h"
#include "core/task.h"
#include "scheduler/dispatch.h"
#include "store/part-outcomes.h"

#define CANCELS_PER_ITERATION 2048

typedef struct Cancellation {
    Registry *registry;
    TaskCause cause;
    Completion completion;
    uint64_t *count;

    Buffer part_ids; /* of uint64_t: the parts to stop */
    StoreChange item_counting;
    uint64_t item_count;

    StoreQuery query; /* without `run` for CANCEL_PENDING_ITEMS */
    TaskFilter filter;
    Buffer pending; /* of uint64_t, taken from the end */

    StoreChange change;
    Buffer running; /* of uint64_t: those that a pool thread must end */
} Cancellation;

static void cancellation_free(Cancellation *cancellation) {
    task_filter_clear(&cancellation->filter);
    buffer_clear(&cancellation->part_ids);
    buffer_clear(&cancellation->pending);
    buffer_clear(&cancellation->running);
    free(cancellation);
}

DEFINE_CLEANUP(Cancellation *, cancellation_free)

static int apply_cancel_marks(StoreChange *change, Db *db) {
    const Cancellation *cancellation = CONTAINER_OF(change, Cancellation, change);
    const uint64_t *ids = (const uint64_t *)cancellation->running.data;
    int r = 0;
    for (size_t i = 0; r >= 0 && i < cancellation->running.size / sizeof(uint64_t); i++)
        r = store_mark_task_cancelled(db, ids[i], cancellation->cause);
    return r;
}

static void cancel_next_batch(Cancellation *cancellation);

static void on_batch_stored(LoopEvent *event) {
    Cancellation *cancellation = CONTAINER_OF(event, Cancellation, change.event);
    if (cancellation->pending.size > 0) {
        cancel_next_batch(cancellation);
        return;
    }

    Error error = {};
    if (cancellation->change.result < 0)
        store_get_deferred_write_error(cancellation->registry->context->store, &error);
    completion_invoke(cancellation->completion, &error);
    cancellation_free(cancellation);
}

static void cancel_next_batch(Cancellation *cancellation) {
    Buffer *pending = &cancellation->pending;
    cancellation->running.size = 0;

    for (unsigned i = 0; i < CANCELS_PER_ITERATION && pending->size > 0; i++) {
        uint64_t id;
        pending->size -= sizeof(id);
        memcpy(&id, pending->data + pending->size, sizeof(id));

        Task *task = task_lookup(cancellation->registry, id);
        if (!task || task->location == LOCATION_STORE)
            continue;
        task_cancel(task, cancellation->cause);
        if (task->location == LOCATION_POOL)
            buffer_append(&cancellation->running, &id, sizeof(id)); /* the capacity is reserved */
        if (cancellation->count)
            ++*cancellation->count;
    }

    cancellation->change = (StoreChange){.event.dispatch = on_batch_stored, .apply = apply_cancel_marks};
    store_commit(cancellation->registry->context->store, &cancellation->change);
}

static Cancellation *cancellation_new(Registry *registry, TaskCause cause, size_t batch_size,
                                      Completion completion) {
    _cleanup_(cancellation_freep) Cancellation *cancellation = calloc(1, sizeof(Cancellation));
    if (!cancellation || buffer_reserve(&cancellation->running, batch_size * sizeof(uint64_t)) < 0)
        return NULL;
    cancellation->registry = registry;
    cancellation->cause = cause;
    cancellation->completion = completion;
    return TAKE_PTR(cancellation);
}

int tasks_cancel_by_id(Registry *registry, uint64_t id, TaskCause cause, Completion completion,
                       Error *error) {
    _cleanup_(cancellation_freep) Cancellation *cancellation =
        cancellation_new(registry, cause, 1, completion);
    if (!cancellation || buffer_append(&cancellation->pending, &id, sizeof(id)) < 0)
        return error_no_memory(error);
    cancel_next_batch(TAKE_PTR(cancellation));
    return 0;
}

static int append_match(const TaskSummary *task, void *pending) {
    return buffer_append(pending, &task->id, sizeof(task->id));
}

/* `pending` is consumed from the end, so waiting and queued tasks are cancelled before a running one frees
 * its thread. */
static int find_matches(StoreQuery *query, Db *db) {
    static const TaskState order[] = {TASK_RUNNING, TASK_QUEUED, TASK_WAITING};
    Cancellation *cancellation = CONTAINER_OF(query, Cancellation, query);
    TaskFilter filter = cancellation->filter;

    /* One snapshot, so that a task that changes state between the scans is not missed. */
    int r = db_run(db, "BEGIN", NULL);
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(order); i++) {
        filter.states = (cancellation->filter.states ?: STATES_ALL) & (1U << order[i]);
        filter.limit = 0;
        if (filter.states)
            r = store_scan_tasks(db, &filter, append_match, &cancellation->pending);
    }
    return r < 0 ? r : db_run(db, "COMMIT", NULL);
}

static void on_matches_found(LoopEvent *event) {
    Cancellation *cancellation = CONTAINER_OF(event, Cancellation, query.event);
    if (cancellation->query.error.kind == ERROR_NONE) {
        cancel_next_batch(cancellation);
        return;
    }
    completion_invoke(cancellation->completion, &cancellation->query.error);
    cancellation_free(cancellation);
}

static int count_pending_items(StoreChange *change, Db *db) {
    Cancellation *cancellation = CONTAINER_OF(change, Cancellation, item_counting);
    const uint64_t *ids = (const uint64_t *)cancellation->part_ids.data;
    int r = 0;
    cancellation->item_count = 0;
    for (size_t i = 0; r >= 0 && i < cancellation->part_ids.size / sizeof(*ids); i++) {
        uint64_t count;
        r = store_count_pending_items(db, ids[i], &count);
        cancellation->item_count += count;
    }
    return r;
}

static void on_items_counted(LoopEvent *event) {
    const Cancellation *cancellation = CONTAINER_OF(event, Cancellation, item_counting.event);
    if (cancellation->count && cancellation->item_counting.result >= 0)
        *cancellation->count += cancellation->item_count;
}

/* The tasks that the parts were making are stored by now, so the query finds them. */
static void on_parts_stopped(LoopEvent *event) {
    Cancellation *cancellation = CONTAINER_OF(event, Cancellation, change.event);
    StoreQuery *query = &cancellation->query;
    if (query->error.kind == ERROR_NONE && !query->run)
        on_batch_stored(event);
    else if (query->error.kind != ERROR_NONE ||
             store_submit_query(cancellation->registry->context->store, query, &query->error) < 0)
        on_matches_found(&query->event);
}

/* The store counts the items, since only it knows which await a retry, and which a pending round takes. */
static void stop_parts(Cancellation *cancellation) {
    Store *store = cancellation->registry->context->store;
    cancellation->item_counting =
        (StoreChange){.event.dispatch = on_items_counted, .apply = count_pending_items};
    store_commit(store, &cancellation->item_counting);

    const uint64_t *ids = (const uint64_t *)cancellation->part_ids.data;
    for (size_t i = 0; i < cancellation->part_ids.size / sizeof(*ids); i++)
        if (part_stop(part_lookup(cancellation->registry, ids[i]), CAUSE_CANCEL) < 0)
            error_no_memory(&cancellation->query.error);
    cancellation->change.event.dispatch = on_parts_stopped;
    store_commit(store, &cancellation->change);
}

int tasks_cancel_matching(Registry *registry, TaskFilter *filter, CancelScope scope, uint64_t *count,
                          Completion completion, Error *error) {
    _cleanup_(cancellation_freep) Cancellation *cancellation =
        cancellation_new(registry, CAUSE_CANCEL, CANCELS_PER_ITERATION, completion);
    if (!cancellation || parts_find_stoppable(registry, filter, &cancellation->part_ids) < 0)
        return error_no_memory(error);
    cancellation->count = count;
    cancellation->filter = TAKE(*filter, (TaskFilter){});
    cancellation->query =
        (StoreQuery){.event.dispatch = on_matches_found, .run = scope == CANCEL_ALL ? find_matches : NULL};

    int r = 0;
    if (cancellation->part_ids.size > 0 || scope == CANCEL_PENDING_ITEMS)
        stop_parts(cancellation);
    else
        r = store_submit_query(registry->context->store, &cancellation->query, error);
    if (r >= 0)
        TAKE_PTR(cancellation);
    return r;
}
