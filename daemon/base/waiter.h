/* Intrusive lists of one-shot callbacks. Loop thread only. */
#pragma once

#include <bsd/sys/queue.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct TaskOutcome TaskOutcome;
typedef struct Waiter Waiter;

/* `outcome` is NULL except for Task.waiters. */
typedef void WaiterCallback(Waiter *waiter, const TaskOutcome *outcome);

/* Embedded in the waiting object. It is removed from its list before `wake` is called. */
struct Waiter {
    LIST_ENTRY(Waiter) link;
    WaiterCallback *wake;
};

typedef LIST_HEAD(Waiters, Waiter) Waiters;

static inline bool waiter_is_waiting(const Waiter *waiter) {
    return waiter->link.le_prev;
}

static inline void waiter_add(Waiters *waiters, Waiter *waiter) {
    LIST_INSERT_HEAD(waiters, waiter, link);
}

static inline void waiter_remove(Waiter *waiter) {
    if (waiter_is_waiting(waiter))
        LIST_REMOVE(waiter, link);
    waiter->link.le_prev = NULL;
}

static inline void waiters_wake(Waiters *waiters, const TaskOutcome *outcome) {
    for (Waiter *waiter; (waiter = LIST_FIRST(waiters));) {
        waiter_remove(waiter);
        waiter->wake(waiter, outcome);
    }
}
