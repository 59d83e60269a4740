/* The index of all pools and unfinished tasks, and the listeners for their events. Loop thread only. */
#pragma once

#include <bsd/sys/tree.h>

#include "context.h"
#include "events.h"

/* Written by pool.c. */
typedef struct PoolIndex {
    RB_HEAD(PoolTree, Pool) by_name;
    size_t count;
    bool is_stopping;      /* the service is stopping */
    size_t open_count;     /* pools that may still have threads */
    Waiters drain_waiters; /* woken when `open_count` reaches 0 */
} PoolIndex;

/* Written by task.c. */
typedef struct TaskIndex {
    RB_HEAD(TaskTree, Task) by_id; /* the unfinished stored tasks */
    uint64_t last_id;
    uint64_t last_call_serial;
    bool expects_call_event; /* a call started or finished in this loop iteration, without a backlog */
} TaskIndex;

/* Written by part.c. */
typedef struct PartIndex {
    RB_HEAD(PartIdTree, Part) by_id;
    RB_HEAD(PartLabelTree, Part) by_label;

    /* See registry_notify_results(). */
    uint64_t change_serial;
    Waiters change_waiters;
} PartIndex;

typedef struct Registry {
    const Context *context;
    Listeners listeners;
    PoolIndex pools;
    TaskIndex tasks;
    PartIndex parts;
} Registry;

static inline void registry_init(Registry *registry, const Context *context) {
    *registry = (Registry){.context = context};
    STAILQ_INIT(&registry->listeners);
}

/* `listener` must stay valid for as long as `registry`. */
static inline void registry_subscribe(Registry *registry, Listener *listener) {
    STAILQ_INSERT_TAIL(&registry->listeners, listener, link);
}

/* Wakes the calls that wait for any batch's next result: a task has finished, or a part's row has changed. */
static inline void registry_notify_results(Registry *registry) {
    registry->parts.change_serial++;
    waiters_wake(&registry->parts.change_waiters, NULL);
}
