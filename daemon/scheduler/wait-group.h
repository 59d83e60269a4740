/* Admitted tasks that are held, or wait for a delay or for dependencies. The tasks of one submission share a
 * wait group, and a task in retry backoff has its own. A wait group keeps its executor from terminating. Loop
 * thread only. */
#pragma once

#include "core/task.h"
#include "dependency-set.h"

typedef struct WaitGroupList {
    LIST_HEAD(, WaitGroup) groups;
    TaskList held_tasks; /* those that wait for nothing else; each has a reservation of the executor */
    size_t held_count;   /* also of those in `groups` */
} WaitGroupList;

typedef struct WaitConditions {
    uint64_t id;                 /* of its first task */
    Account *account;            /* charged for the group's memory, if not NULL */
    uint64_t delay_usec;         /* on CLOCK_BOOTTIME, which counts suspended time */
    DependencySet *dependencies; /* or NULL; the group takes a reference */
    const char *after_label;     /* or NULL; a batch of `owner` */
    uid_t owner;
    bool is_held; /* for the tasks that are added */
    bool is_recovered;
} WaitConditions;

void wait_group_list_init(WaitGroupList *list, Pool *pool);

/* *ret is NULL if `conditions` are already met, unless `is_held` or `is_recovered`. Add the tasks, then call
 * wait_group_evaluate(). May fail with ShutDown. */
int wait_group_new(Pool *pool, const WaitConditions *conditions, WaitGroup **ret, Error *error);
void wait_group_add_task(WaitGroup *group, Task *task);

/* Queues the tasks if the conditions are met, or drops them if a dependency failed. May free `group`. */
void wait_group_evaluate(WaitGroup *group);

void wait_group_drop_task(Task *task, TaskCause cause);

/* Returns false if the task is neither queued nor waiting. These change nothing in the store. */
bool wait_group_hold_task(Task *task);
void wait_group_release_task(Task *task);

/* Holds a task that is in no queue or wait group, and waits for nothing else. */
void wait_group_add_held_task(Task *task);

/* Calls task_abandon() for every waiting task of `pool`, and appends their ids to `ids` if that is not NULL.
 */
void wait_groups_abandon(Pool *pool, Buffer *ids);

/* Formats the WaitReason of the group's tasks. */
void wait_group_format_reason(const WaitGroup *group, bool is_backoff, char out[static ERROR_MESSAGE_MAX]);
