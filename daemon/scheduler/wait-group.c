#include "wait-group.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/timer.h"
#include "basic/text.h"
#include "basic/units.h"
#include "enqueue.h"
#include "label-condition.h"

struct WaitGroup {
    LIST_ENTRY(WaitGroup) link;
    Pool *pool;
    uint64_t id, last_id;
    TaskList tasks;
    StoreChange release;
    Account *account;
    size_t charged_bytes;
    bool holds_new_tasks;

    sd_event_source *timer; /* NULL once the delay has expired */
    uint64_t due_time;      /* on CLOCK_BOOTTIME */
    DependencySet *dependencies;
    DependencyWatcher watcher;
    LabelCondition *label; /* NULL once its batch has succeeded */
    bool has_label_failed;
};

/* Only its address is used, as Task.wait_group of the tasks in WaitGroupList.held_tasks. */
static WaitGroup held_marker;

void wait_group_list_init(WaitGroupList *list, Pool *pool) {
    *list = (WaitGroupList){};
    TAILQ_INIT(&list->held_tasks);
    pool->components.wait_groups = list;
}

static void stop_watching(WaitGroup *group) {
    timer_stop(&group->timer);
    if (group->account)
        account_release(TAKE_PTR(group->account), QUOTA_MEMORY, group->charged_bytes);
    group->label = label_condition_free(group->label);
    dependency_set_unwatch(group->dependencies, &group->watcher);
    group->dependencies = dependency_set_unref(group->dependencies);
}

static void wait_group_free(WaitGroup *group) {
    stop_watching(group);
    free(group);
}

DEFINE_CLEANUP(WaitGroup *, wait_group_free)

static void on_dependencies_resolved(DependencyWatcher *watcher) {
    wait_group_evaluate(CONTAINER_OF(watcher, WaitGroup, watcher));
}

static void on_label_resolved(void *userdata) {
    WaitGroup *group = userdata;
    group->has_label_failed = group->label->watch.result != BATCH_SUCCEEDED;
    if (!group->has_label_failed)
        label_condition_remove(TAKE_PTR(group->label), group->id, group->last_id);
    wait_group_evaluate(group);
}

static int on_delay_expired(sd_event_source *source, uint64_t usec, void *userdata) {
    WaitGroup *group = userdata;
    timer_stop(&group->timer);
    wait_group_evaluate(group);
    return 0;
}

static bool are_conditions_met(const WaitGroup *group) {
    DependencyStatus status = dependency_set_get_status(group->dependencies);
    return !group->timer && !group->label && status.pending_count == 0 && !status.failed.id;
}

int wait_group_new(Pool *pool, const WaitConditions *conditions, WaitGroup **ret, Error *error) {
    _cleanup_(wait_group_freep) WaitGroup *group = malloc(sizeof(WaitGroup));
    if (!group)
        return error_no_memory(error);
    *group = (WaitGroup){
        .pool = pool,
        .id = conditions->id,
        .charged_bytes =
            sizeof(WaitGroup) +
            (conditions->after_label ? sizeof(LabelCondition) + strlen(conditions->after_label) : 0),
        .holds_new_tasks = conditions->is_held,
        .due_time = usec_add(now_usec(CLOCK_BOOTTIME), conditions->delay_usec),
        .dependencies = dependency_set_ref(conditions->dependencies),
        .watcher.on_resolved = on_dependencies_resolved,
    };
    TAILQ_INIT(&group->tasks);

    int r = conditions->account
                ? account_charge(conditions->account, QUOTA_MEMORY, group->charged_bytes, error)
                : 0;
    if (r < 0)
        return r;
    group->account = conditions->account;
    if (conditions->after_label)
        r = label_condition_new(pool->registry, conditions->owner, conditions->after_label, on_label_resolved,
                                group, &group->label, error);
    if (r < 0)
        return r;

    if (group->dependencies)
        dependency_set_watch(group->dependencies, &group->watcher);
    if (conditions->delay_usec > 0 &&
        timer_start_on_clock(pool->context->event, &group->timer, CLOCK_BOOTTIME, conditions->delay_usec,
                             on_delay_expired, group) < 0)
        return error_no_memory(error);
    if (are_conditions_met(group) && !conditions->is_held && !conditions->is_recovered) {
        *ret = NULL;
        return 0;
    }

    if (executor_reserve(pool->executor) < 0)
        return error_set(error, ERROR_SHUT_DOWN, "The executor '%s' is shut down.", pool->name);
    LIST_INSERT_HEAD(&pool->components.wait_groups->groups, group, link);
    *ret = TAKE_PTR(group);
    return 0;
}

static void set_held(Task *task, bool is_held) {
    task->pool->components.wait_groups->held_count += (size_t)(is_held - task->is_held);
    task->is_held = is_held;
}

void wait_group_add_task(WaitGroup *group, Task *task) {
    task_set_wait_group(task, group);
    set_held(task, group->holds_new_tasks);
    TAILQ_INSERT_TAIL(&group->tasks, task, in_list);
    group->last_id = task->id;
}

static void remove_task(WaitGroup *group, Task *task) {
    TaskList *list = group == &held_marker ? &task->pool->components.wait_groups->held_tasks : &group->tasks;
    TAILQ_REMOVE(list, task, in_list);
    set_held(task, false);
    task_set_wait_group(task, NULL);
}

void wait_group_add_held_task(Task *task) {
    if (executor_reserve(task->pool->executor) < 0) {
        task_abandon(task);
        return;
    }
    task_set_wait_group(task, &held_marker);
    set_held(task, true);
    TAILQ_INSERT_TAIL(&task->pool->components.wait_groups->held_tasks, task, in_list);
}

bool wait_group_hold_task(Task *task) {
    if (task->location == LOCATION_WAIT_GROUP) {
        set_held(task, true);
    } else if (task_dequeue(task)) {
        wait_group_add_held_task(task);
        executor_unreserve(task->pool->executor);
    }
    return task->is_held;
}

void wait_group_release_task(Task *task) {
    Executor *executor = task->pool->executor;
    set_held(task, false);
    if (task->wait_group != &held_marker)
        return;
    remove_task(&held_marker, task);
    task_enqueue(task);
    executor_unreserve(executor);
}

static int apply_release(StoreChange *change, Db *db) {
    const WaitGroup *group = CONTAINER_OF(change, WaitGroup, release);
    return store_release_wait_group(db, group->id, group->last_id);
}

static void on_release_stored(LoopEvent *event) {
    free(CONTAINER_OF(event, WaitGroup, release.event));
}

static void unlink_group(WaitGroup *group) {
    stop_watching(group);
    LIST_REMOVE(group, link);
    executor_unreserve(group->pool->executor);
}

/* The release is committed after the tasks' own changes, so a crash in between never queues a cancelled task.
 */
static void release_empty_group(WaitGroup *group) {
    unlink_group(group);
    group->release =
        (StoreChange){.event.dispatch = on_release_stored, .apply = apply_release, .retry_on_error = true};
    store_commit(group->pool->context->store, &group->release);
}

void wait_group_evaluate(WaitGroup *group) {
    FailedDependency failed = dependency_set_get_status(group->dependencies).failed;
    failed.is_label = group->has_label_failed;
    bool has_failed = failed.id || failed.is_label;
    for (Task *task; (has_failed || are_conditions_met(group)) && (task = TAILQ_FIRST(&group->tasks));) {
        bool is_held = task->is_held;
        remove_task(group, task);
        if (has_failed) {
            task->failed_dependency = failed;
            task_drop(task, CAUSE_DEPENDENCY);
        } else if (is_held) {
            wait_group_add_held_task(task);
        } else {
            task_enqueue(task);
        }
    }
    if (TAILQ_EMPTY(&group->tasks))
        release_empty_group(group);
}

void wait_group_drop_task(Task *task, TaskCause cause) {
    WaitGroup *group = task->wait_group;
    remove_task(group, task);
    task_drop(task, cause);
    if (group == &held_marker)
        executor_unreserve(task->pool->executor);
    else if (TAILQ_EMPTY(&group->tasks))
        release_empty_group(group);
}

static void abandon_task(Task *task, Buffer *ids) {
    remove_task(task->wait_group, task);
    if (ids)
        buffer_append(ids, &task->id, sizeof(task->id));
    task_abandon(task);
}

void wait_groups_abandon(Pool *pool, Buffer *ids) {
    for (Task *task; (task = TAILQ_FIRST(&pool->components.wait_groups->held_tasks));) {
        abandon_task(task, ids);
        executor_unreserve(pool->executor);
    }

    WaitGroup *group, *next;
    LIST_FOREACH_SAFE(group, &pool->components.wait_groups->groups, link, next) {
        for (Task *task; (task = TAILQ_FIRST(&group->tasks));)
            abandon_task(task, ids);
        if (pool->end_cause == CAUSE_STOP) {
            unlink_group(group);
            free(group);
        } else {
            release_empty_group(group);
        }
    }
}

void wait_group_format_reason(const WaitGroup *group, bool is_backoff, char out[static ERROR_MESSAGE_MAX]) {
    DependencyStatus status = dependency_set_get_status(group->dependencies);
    if (status.pending_count > 0) {
        int length = snprintf(out, ERROR_MESSAGE_MAX, "after task %" PRIu64, status.first_pending_id);
        if (status.pending_count > 1)
            snprintf(out + length, ERROR_MESSAGE_MAX - length, " and %zu more", status.pending_count - 1);
        return;
    }

    if (group->label) {
        const char *label = group->label->watch.label;
        char escaped[ERROR_MESSAGE_MAX / 2];
        snprintf(out, ERROR_MESSAGE_MAX, "after the batch '%s'",
                 text_escape(escaped, sizeof(escaped), label, strlen(label)));
        return;
    }

    char span[UNITS_TEXT_MAX];
    uint64_t seconds = usec_sub(group->due_time, now_usec(CLOCK_BOOTTIME)) / USEC_PER_SEC + 1;
    snprintf(out, ERROR_MESSAGE_MAX, "%s %s", is_backoff ? "next attempt in" : "delayed for another",
             format_timespan(span, seconds * USEC_PER_SEC));
}
