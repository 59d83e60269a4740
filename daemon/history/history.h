/* Keeps each executor's finished tasks within its history limits, and retires an ephemeral executor whose
 * work is done. It follows the core's events. Loop thread only; purge.h runs in the background. */
#pragma once

#include "core/pool.h"
#include "retention.h"

typedef struct HistoryService HistoryService;

typedef struct History {
    HistoryService *service;
    Pool *pool; /* NULL for the tasks of removed executors, which get the default executor's limits */
    size_t retention_count;
    uint64_t count, bytes; /* upper bounds of what is stored */

    sd_event_source *timer;
    Waiter timer_retry; /* replaces `timer` if that cannot be allocated */
    uint64_t due_time;  /* on CLOCK_BOOTTIME */
    uint64_t trim_interval_usec;
    uint64_t oldest_finish_time; /* as of the last trim */
    uint64_t keep_deadline;      /* a new ephemeral executor stays until then, for its client to find it */
    bool is_trimming;
    bool is_stale;    /* it changed since the last trim started */
    bool is_retained; /* the last trim found retained tasks, or parts in use */
    bool is_stopped;
} History;

struct HistoryService {
    Registry *registry;
    Listener listener;
    RetentionIndex retentions;
    History orphans;
};

/* Embedded in its holder. */
typedef struct Retention {
    Pool *pool;
    RetentionEntry entry;
} Retention;

/* Subscribes to the events of `registry`. */
void history_service_init(HistoryService *service, Registry *registry);

void history_init(History *history, HistoryService *service, Pool *pool);

/* Call it when `pool` is first listed. */
void history_start(Pool *pool);

/* Applies the limits soon, and then retires an ephemeral executor whose work is done. */
void history_schedule_trim(History *history);

/* Retires the idle ephemeral executor with the oldest finished task, if there is one. */
void history_evict_ephemeral_pool(HistoryService *service);

/* Exempts the tasks of `pool` with `label`, which must outlive `retention`, from the limits and from Clean.
 * In the system service it covers only the tasks of `holder`, unless that is root. */
void history_retain_for_user(Pool *pool, Retention *retention, const char *label, uid_t holder);
void history_release(Retention *retention);

/* Removes an entry with RETENTION_ALL_EXECUTORS from `service->retentions`, and applies the limits soon. */
void history_release_batch(HistoryService *service, RetentionEntry *entry);
