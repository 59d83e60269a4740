#include "task-hold.h"

#include "core/part-change.h"
#include "core/task-read.h"
#include "scheduler/wait-group.h"
#include "storage.h"
#include "store/task-changes.h"
#include "task-edit.h"

#define CHANGES_PER_ITERATION 2048

/* The row change for tasks whose `is_held` has changed in memory, so it is retried until it is stored. */
typedef struct HoldChange {
    StoreChange change;
    bool is_held;
    size_t count;
    uint64_t ids[];
} HoldChange;

static int apply_hold(StoreChange *change, Db *db) {
    const HoldChange *hold = CONTAINER_OF(change, HoldChange, change);
    int r = 0;
    for (size_t i = 0; r >= 0 && i < hold->count; i++)
        r = store_set_held(db, hold->ids[i], hold->is_held);
    return r;
}

static void on_hold_stored(LoopEvent *event) {
    free(CONTAINER_OF(event, HoldChange, change.event));
}

/* Returns how many of `ids` it changed, or a negative errno. */
static int change_tasks(Registry *registry, const uint64_t *ids, size_t count, bool is_held, Error *error) {
    HoldChange *hold = malloc(sizeof(HoldChange) + count * sizeof(uint64_t));
    if (!hold)
        return error_no_memory(error);
    *hold = (HoldChange){{.event.dispatch = on_hold_stored, .apply = apply_hold, .retry_on_error = true},
                         is_held};

    for (size_t i = 0; i < count; i++) {
        Task *task = task_lookup(registry, ids[i]);
        bool is_suspended = task && task->is_held && task_get_part(task) && task->extension->is_suspended;
        if (!task || (task->is_held && !is_suspended) == is_held)
            continue;
        if (is_suspended)
            task->extension->is_suspended = false;
        if (!is_held || (task->pool->run_state == STORED_RUNNING && wait_group_hold_task(task)))
            hold->ids[hold->count++] = ids[i];
    }

    /* A release is committed before the start that it allows. `hold` is freed in a later loop iteration. */
    store_commit(registry->context->store, &hold->change);
    for (size_t i = 0; !is_held && i < hold->count; i++)
        wait_group_release_task(task_lookup(registry, hold->ids[i]));
    return (int)hold->count;
}

int task_set_held(Registry *registry, uint64_t id, bool is_held, Completion completion, Error *error) {
    const Task *task = task_lookup(registry, id);
    bool needs_hold = is_held && !(task && task->is_held);
    _cleanup_(task_row_clear) TaskRow row = {};
    int r = needs_hold ? task_read_unstarted(registry, id, &row, error) : 0;
    if (r >= 0 && needs_hold && task)
        r = pool_check_running(task->pool, error);
    if (r >= 0)
        r = change_tasks(registry, &id, 1, is_held, error);
    if (r == 0 && needs_hold)
        return task_reject_as_started(registry, id, error);
    return r < 0 ? r : storage_sync(registry->context->store, completion, error);
}

typedef struct MatchingHold {
    Registry *registry;
    bool is_held;
    Completion completion;
    uint64_t *count;
    StoreQuery query;
    TaskFilter filter;
    Buffer ids; /* of uint64_t */
    size_t next_index;
} MatchingHold;

static void matching_hold_free(MatchingHold *hold) {
    task_filter_clear(&hold->filter);
    buffer_clear(&hold->ids);
    free(hold);
}

static int find_matches(StoreQuery *query, Db *db) {
    MatchingHold *hold = CONTAINER_OF(query, MatchingHold, query);
    return store_find_tasks_to_hold(db, &hold->filter, hold->is_held, &hold->ids);
}

/* Changes CHANGES_PER_ITERATION tasks, and posts its event again while there are more. */
static void on_matches_found(LoopEvent *event) {
    MatchingHold *hold = CONTAINER_OF(event, MatchingHold, query.event);
    const Context *context = hold->registry->context;
    Error *error = &hold->query.error;
    size_t remaining_count = hold->ids.size / sizeof(uint64_t) - hold->next_index;

    if (error->kind == ERROR_NONE && remaining_count > 0) {
        size_t count = remaining_count < CHANGES_PER_ITERATION ? remaining_count : CHANGES_PER_ITERATION;
        int r = change_tasks(hold->registry, (const uint64_t *)hold->ids.data + hold->next_index, count,
                             hold->is_held, error);
        *hold->count += r > 0 ? (uint64_t)r : 0;
        hold->next_index += count;
        loop_queue_post(context->loop_queue, event);
        return;
    }
    if (error->kind != ERROR_NONE || storage_sync(context->store, hold->completion, error) < 0)
        completion_invoke(hold->completion, error);
    matching_hold_free(hold);
}

/* The tasks that the parts were making are stored by now, so the query finds them. */
static void on_parts_changed(void *userdata, const Error *error) {
    MatchingHold *hold = userdata;
    if (error)
        hold->query.error = *error;
    if (error || store_submit_query(hold->registry->context->store, &hold->query, &hold->query.error) < 0)
        on_matches_found(&hold->query.event);
}

int tasks_set_held_matching(Registry *registry, TaskFilter *filter, bool is_held, uint64_t *count,
                            Completion completion, Error *error) {
    const Pool *pool = is_held && filter->executor ? pool_lookup(registry, filter->executor) : NULL;
    int r = pool ? pool_check_running(pool, error) : 0;
    if (r < 0)
        return r;

    MatchingHold *hold = malloc(sizeof(MatchingHold));
    if (!hold)
        return error_no_memory(error);
    *hold = (MatchingHold){
        .registry = registry,
        .is_held = is_held,
        .completion = completion,
        .query = {.event.dispatch = on_matches_found, .run = find_matches},
        .filter = TAKE(*filter, (TaskFilter){}),
    };
    hold->count = count;
    r = parts_set_held(registry, &hold->filter, is_held);
    r = r < 0   ? error_no_memory(error)
        : r > 0 ? storage_sync(registry->context->store, (Completion){on_parts_changed, hold}, error)
                : store_submit_query(registry->context->store, &hold->query, error);
    if (r < 0)
        matching_hold_free(hold);
    return r;
}
