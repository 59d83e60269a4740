/* The events that the core emits, on the loop thread. Higher layers subscribe, so the core calls none of
 * them. Neither subscribing nor emitting allocates. */
#pragma once

#include <bsd/sys/queue.h>

#include "base/waiter.h"
#include "contract/settings.h"
#include "runner/protocol/result.h"

typedef struct Listener Listener;
typedef struct Part Part;
typedef struct Pool Pool;
typedef struct PoolStatus PoolStatus;
typedef struct Task Task;

/* Embedded in the subscriber. Every callback is optional. Listeners are called in the order of subscription.
 */
struct Listener {
    STAILQ_ENTRY(Listener) link;

    /* pool->listed is true during the call, whatever `listed` is. */
    void (*on_pool_listed)(Listener *listener, Pool *pool, bool listed);

    /* The pool has left the registry; and later, its row has left the store. */
    void (*on_pool_retired)(Listener *listener, Pool *pool);
    void (*on_pool_deleted)(Listener *listener, Pool *pool);

    /* A listed pool has no unfinished task and no blocked submission. May repeat; the listener may retire it.
     */
    void (*on_pool_idle)(Listener *listener, Pool *pool);

    /* The executor's counters changed, so it may have free capacity. See pool_arm_change_event(). */
    void (*on_capacity_changed)(Listener *listener, Pool *pool);

    /* These two are also emitted for pools that are not listed. */
    void (*on_settings_changed)(Listener *listener, Pool *pool, SettingSet changed);
    void (*on_status_changed)(Listener *listener, Pool *pool, const PoolStatus *before,
                              const PoolStatus *after);

    /* An attempt has run. It comes before on_task_finished or on_call_finished, or before a retry. */
    void (*on_attempt_finished)(Listener *listener, const Task *task, const RunnerResult *result,
                                uint64_t queue_wait_usec);

    /* A stored task's final state is committed; or a call to a warm worker has finished. */
    void (*on_task_finished)(Listener *listener, const Task *task, const TaskOutcome *outcome);
    void (*on_call_finished)(Listener *listener, const Task *task, const TaskOutcome *outcome);

    /* A part's row, writers or number of unfinished tasks may have changed. */
    void (*on_part_changed)(Listener *listener, Part *part);

    /* The storage error, the configuration errors or the configuration warnings changed. */
    void (*on_health_changed)(Listener *listener);
};

typedef STAILQ_HEAD(Listeners, Listener) Listeners;

/* Calls `callback` of every listener, with the listener and the remaining arguments. */
#define LISTENERS_EMIT(listeners, callback, ...)                                                             \
    do {                                                                                                     \
        for (Listener *listener_ = STAILQ_FIRST(listeners); listener_;                                       \
             listener_ = STAILQ_NEXT(listener_, link))                                                       \
            if (listener_->callback)                                                                         \
                listener_->callback(listener_, ##__VA_ARGS__);                                               \
    } while (0)
