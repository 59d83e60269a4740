#include "dependency-set.h"

#include <errno.h>

#include "core/task-read.h"
#include "core/task.h"
#include "store/dependencies.h"

typedef struct Dependency {
    Waiter waiter;
    DependencySet *set;
    StoredDependency state;
} Dependency;

struct DependencySet {
    RB_ENTRY(DependencySet) link;
    DependencyIndex *index;
    uint64_t id;
    size_t reference_count;
    bool is_indexed;
    bool is_deleting;
    StoreChange deletion;
    Account *account;
    size_t charged_bytes;
    TAILQ_HEAD(, DependencyWatcher) watchers;

    FailedDependency failed;
    size_t pending_count;
    size_t first_pending;
    size_t dependency_count; /* those that had not succeeded when the set was opened */
    Dependency dependencies[];
};

static int compare_sets(const DependencySet *a, const DependencySet *b) {
    return COMPARE(a->id, b->id);
}

static int compare_retries(const PendingRetry *a, const PendingRetry *b) {
    return COMPARE(a->old_id, b->old_id);
}

RB_GENERATE_INTERNAL(DependencySetTree, DependencySet, link, compare_sets, __attribute__((unused)) static)
RB_GENERATE_INTERNAL(PendingRetryTree, PendingRetry, link, compare_retries, __attribute__((unused)) static)

void dependency_index_add_retry(DependencyIndex *index, PendingRetry *retry) {
    RB_INSERT(PendingRetryTree, &index->pending_retries, retry);
}

void dependency_index_remove_retry(DependencyIndex *index, PendingRetry *retry) {
    if (RB_FIND(PendingRetryTree, &index->pending_retries, retry) == retry)
        RB_REMOVE(PendingRetryTree, &index->pending_retries, retry);
}

/* Returns task `id`, or its pending retry, if that is unfinished; else NULL. */
static Task *find_unfinished_task(DependencyIndex *index, uint64_t id) {
    const PendingRetry *retry =
        RB_FIND(PendingRetryTree, &index->pending_retries, &(PendingRetry){.old_id = id});
    return task_lookup(index->registry, retry ? retry->new_id : id);
}

static void stop_tracking(DependencySet *set) {
    if (TAKE(set->is_indexed, false))
        RB_REMOVE(DependencySetTree, &set->index->sets, set);
    for (size_t i = 0; i < set->dependency_count; i++)
        waiter_remove(&set->dependencies[i].waiter);
}

static bool has_only_successes(const DependencySet *set) {
    for (size_t i = 0; i < set->dependency_count; i++)
        if (!set->dependencies[i].state.has_succeeded)
            return false;
    return true;
}

static int apply_deletion(StoreChange *change, Db *db) {
    return store_delete_dependency_set(db, CONTAINER_OF(change, DependencySet, deletion)->id);
}

static void on_deletion_stored(LoopEvent *event) {
    dependency_set_unref(CONTAINER_OF(event, DependencySet, deletion.event));
}

DependencySet *dependency_set_ref(DependencySet *set) {
    if (set)
        set->reference_count++;
    return set;
}

DependencySet *dependency_set_unref(DependencySet *set) {
    if (!set || --set->reference_count > 0)
        return NULL;

    /* A set of successes is deleted from the store. It stays indexed until then, so no retry reads its rows.
     */
    if (set->is_indexed && has_only_successes(set) && !TAKE(set->is_deleting, true)) {
        set->reference_count++;
        set->deletion = (StoreChange){.event.dispatch = on_deletion_stored, .apply = apply_deletion};
        store_commit(set->index->registry->context->store, &set->deletion);
        return NULL;
    }

    stop_tracking(set);
    if (set->account)
        account_release(set->account, QUOTA_MEMORY, set->charged_bytes);
    free(set);
    return NULL;
}

/* For a task that has finished. */
static bool is_violated(const StoredDependency *dependency) {
    return dependency->required & (dependency->has_succeeded ? REQUIRE_FAILURE : REQUIRE_SUCCESS);
}

static void check_outcome(DependencySet *set, const StoredDependency *dependency) {
    if (!set->failed.id && is_violated(dependency))
        set->failed = (FailedDependency){dependency->id, dependency->has_succeeded};
}

/* Waits for the task if it is unfinished, and otherwise checks its outcome. */
static void track_dependency(Dependency *dependency) {
    DependencySet *set = dependency->set;
    Task *task =
        dependency->state.has_succeeded ? NULL : find_unfinished_task(set->index, dependency->state.id);
    if (!task) {
        check_outcome(set, &dependency->state);
        return;
    }
    dependency->state.id = task->id;
    waiter_add(&task->waiters, &dependency->waiter);
    if (set->pending_count++ == 0)
        set->first_pending = (size_t)(dependency - set->dependencies);
}

/* A task that ended without success may have been retried while the set waited for others. `finished` has
 * only just ended. Requires that none is pending. */
static void follow_retries(DependencySet *set, const Dependency *finished) {
    Db *db = store_get_loop_db(set->index->registry->context->store);
    for (Dependency *dependency = set->dependencies; dependency < set->dependencies + set->dependency_count;
         dependency++)
        if (dependency != finished && !dependency->state.has_succeeded) {
            store_resolve_dependency(db, &dependency->state); /* on failure, the known outcome stands */
            track_dependency(dependency);
        }
}

static void on_dependency_finished(Waiter *waiter, const TaskOutcome *outcome) {
    Dependency *dependency = CONTAINER_OF(waiter, Dependency, waiter);
    DependencySet *set = dependency->set;
    set->pending_count--;
    while (set->pending_count > 0 && !waiter_is_waiting(&set->dependencies[set->first_pending].waiter))
        set->first_pending++;

    dependency->state.has_succeeded = outcome->state == TASK_SUCCEEDED;
    check_outcome(set, &dependency->state);
    if (!set->failed.id && set->pending_count == 0)
        follow_retries(set, dependency);
    if (set->failed.id)
        stop_tracking(set);
    else if (set->pending_count > 0)
        return;

    dependency_set_ref(set);
    for (DependencyWatcher *watcher; (watcher = TAILQ_FIRST(&set->watchers));) {
        dependency_set_unwatch(set, watcher);
        watcher->on_resolved(watcher);
    }
    dependency_set_unref(set);
}

static void add_dependency(DependencySet *set, const StoredDependency *stored) {
    if (stored->has_succeeded) {
        check_outcome(set, stored);
        return;
    }
    Dependency *dependency = &set->dependencies[set->dependency_count++];
    *dependency = (Dependency){.waiter.wake = on_dependency_finished, .set = set, .state = *stored};
    track_dependency(dependency);
}

/* Appends StoredDependency values to the empty `list`; only one, if that is known to fail the set. */
static int load_stored_set(DependencyIndex *index, uint64_t set_id, Buffer *list, Error *error) {

    Db *db = store_get_loop_db(index->registry->context->store);

    int r = set_id == index->last_failed_set_id
                ? store_load_dependencies(db, set_id, index->last_failed_id, list)
                : 0;
    const StoredDependency *known = (const StoredDependency *)list->data;
    if (r > 0 && is_violated(known) && !find_unfinished_task(index, known->id))
        return 0;

    list->size = 0;
    if (r >= 0)
        r = store_load_dependencies(db, set_id, 0, list);
    return r < 0 ? store_set_read_error(db, r, error) : 0;
}

static int append_resolved_task(DependencyIndex *index, uint64_t encoded, Buffer *list, Error *error) {
    Db *db = store_get_loop_db(index->registry->context->store);
    uint64_t id = dependency_get_id(encoded);
    StoredDependency dependency = {id, dependency_get_required_outcome(encoded)};
    int r = task_lookup(index->registry, id) ? 1 : store_resolve_dependency(db, &dependency);
    if (r == 0)
        return task_read_status(index->registry, id, &(TaskStatusRow){}, error); /* sets NoSuchTask */
    if (r > 0)
        r = buffer_append(list, &dependency, sizeof(dependency));
    return r < 0 ? store_set_read_error(db, r, error) : 0;
}

static int dependency_set_new(DependencyIndex *index, const DependencySpec *spec, const Buffer *list,
                              DependencySet **ret, Error *error) {
    size_t count = list->size / sizeof(StoredDependency);
    if (count > DEPENDENCIES_MAX)
        return error_set(error, ERROR_LIMITS_EXCEEDED,
                         "With After the task would have %zu dependencies; the limit is %u.", count,
                         DEPENDENCIES_MAX);

    size_t size = sizeof(DependencySet) + count * sizeof(Dependency);
    _cleanup_free_ DependencySet *set = malloc(size);
    if (!set)
        return error_no_memory(error);
    int r = spec->account ? account_charge(spec->account, QUOTA_MEMORY, size, error) : 0;
    if (r < 0)
        return r;

    *set = (DependencySet){
        .index = index,
        .id = spec->after_count > 0 ? spec->new_set_id : spec->stored_set_id,
        .reference_count = 1,
        .account = spec->account,
        .charged_bytes = size,
    };
    TAILQ_INIT(&set->watchers);
    for (size_t i = 0; i < count; i++)
        add_dependency(set, (const StoredDependency *)list->data + i);
    *ret = TAKE_PTR(set);
    return 0;
}

int dependency_set_open(DependencyIndex *index, const DependencySpec *spec, DependencySet **ret,
                        Error *error) {

    bool is_new = spec->after_count > 0;
    DependencySet key = {.id = spec->stored_set_id};
    *ret = is_new ? NULL : dependency_set_ref(RB_FIND(DependencySetTree, &index->sets, &key));
    if (*ret && (*ret)->pending_count == 0)
        follow_retries(*ret, NULL);
    if (*ret && (*ret)->failed.id)
        stop_tracking(*ret);
    if (*ret)
        return 0;

    _cleanup_(buffer_clear) Buffer list = {};
    int r = spec->stored_set_id ? load_stored_set(index, spec->stored_set_id, &list, error) : 0;
    for (size_t i = 0; r >= 0 && i < spec->after_count; i++)
        r = append_resolved_task(index, spec->after[i], &list, error);
    if (r >= 0 && list.size > 0)
        r = dependency_set_new(index, spec, &list, ret, error);
    if (r < 0 || !*ret)
        return r;

    if ((*ret)->failed.id && spec->stored_set_id) {
        index->last_failed_set_id = spec->stored_set_id;
        index->last_failed_id = (*ret)->failed.id;
    }
    if (!is_new)
        dependency_set_mark_stored(*ret);
    return 0;
}

void dependency_set_mark_stored(DependencySet *set) {
    if (!set->is_indexed && !set->failed.id)
        set->is_indexed = !RB_INSERT(DependencySetTree, &set->index->sets, set);
}

DependencyStatus dependency_set_get_status(const DependencySet *set) {
    if (!set)
        return (DependencyStatus){};
    return (DependencyStatus){set->failed, set->pending_count,
                              set->pending_count > 0 ? set->dependencies[set->first_pending].state.id : 0};
}

void dependency_set_watch(DependencySet *set, DependencyWatcher *watcher) {
    watcher->is_watching = true;
    TAILQ_INSERT_TAIL(&set->watchers, watcher, link);
}

void dependency_set_unwatch(DependencySet *set, DependencyWatcher *watcher) {
    if (TAKE(watcher->is_watching, false))
        TAILQ_REMOVE(&set->watchers, watcher, link);
}
