#include "history.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/timer.h"
#include "core/part.h"
#include "core/task.h"
#include "part-purge.h"
#include "purge.h"
#include "store/history-clock.h"

#define TRIM_INTERVAL_USEC_MIN USEC_PER_SEC /* a client has at least this long to read a result */
#define TRIM_INTERVAL_USEC_MAX (10 * USEC_PER_SEC)
#define TRIM_INTERVAL_FACTOR                                                                                 \
    20 /* times the duration of the last trim, which bounds its share of the time                            \
        */
#define EPHEMERAL_KEEP_USEC USEC_PER_MINUTE

typedef struct Trim {
    StoreQuery query;
    PurgeRequest purge;
    History *history;
    uint64_t start_time;
    bool counts_failures;
    uint64_t failure_count; /* of tasks that did not succeed and were not retried */
} Trim;

static void trim_free(Trim *trim) {
    purge_request_clear(&trim->purge);
    free(trim);
}

DEFINE_CLEANUP(Trim *, trim_free)

static int run_trim(StoreQuery *query, Db *db) {
    Trim *trim = CONTAINER_OF(query, Trim, query);
    int r = purge_run(&trim->purge, db, &query->error);
    if (r >= 0)
        r = part_purge_run(&trim->purge, db, &query->error);
    if (r < 0 || !trim->counts_failures)
        return r;

    uint64_t counts[TASK_STATE_COUNT] = {};
    TaskFilter failures = {
        .executor = trim->purge.filter.executor,
        .states = STATES_FINISHED & ~(1U << TASK_SUCCEEDED),
        .by_retried = true,
    };
    r = store_count_tasks(db, &failures, counts);
    for (TaskState state = 0; state < TASK_STATE_COUNT; state++)
        trim->failure_count += counts[state];
    return r;
}

static const Pool *get_limiting_pool(const History *history) {
    return history->pool ?: pool_lookup(history->service->registry, DEFAULT_EXECUTOR);
}

/* The default HistoryLimit must not delete the failures of a large batch; an explicit one applies to them
 * too. */
static unsigned get_resumable_states(const History *history) {
    const PoolConfig *config = &get_limiting_pool(history)->config;
    bool is_explicit = settings_contain(&config->file, SETTING_HISTORY_LIMIT) ||
                       settings_contain(&config->runtime, SETTING_HISTORY_LIMIT);
    return is_explicit ? 1U << TASK_CANCELLED
                       : STATES_FINISHED & ~(1U << TASK_SUCCEEDED | 1U << TASK_DISCARDED);
}

static HistoryLimits get_limits(const History *history) {
    const EffectiveSettings *effective = get_limiting_pool(history)->effective;
    return (HistoryLimits){
        .count = SETTING_OF(effective, HISTORY_LIMIT).number,
        .bytes = SETTING_OF(effective, HISTORY_BYTES).number,
        .age_usec = SETTING_OF(effective, HISTORY_AGE).number,
    };
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata);

static void on_timer_retry(Waiter *waiter, const TaskOutcome *unused) {
    history_schedule_trim(CONTAINER_OF(waiter, History, timer_retry));
}

static void arm_timer(History *history, uint64_t usec) {
    const Context *context = history->service->registry->context;
    if (history->is_stopped)
        return;

    usec = MAX(usec, history->trim_interval_usec);
    uint64_t due_time = usec_add(now_usec(CLOCK_BOOTTIME), usec);
    if (history->timer && history->due_time <= due_time)
        return;
    history->due_time = due_time;
    if (timer_start_on_clock(context->event, &history->timer, CLOCK_BOOTTIME, usec, on_timer, history) < 0)
        retry_timer_schedule(context->retry_timer, &history->timer_retry, on_timer_retry);
}

static void arm_timer_for_limits(History *history, uint64_t expiry_usec) {
    HistoryLimits limits = get_limits(history);
    arm_timer(history, history->count > limits.count || history->bytes > limits.bytes ? 0 : expiry_usec);
}

static bool is_unused_ephemeral(const Pool *pool) {
    return pool->listed && pool_is_ephemeral(pool) && pool_is_idle(pool) &&
           pool->components.history->retention_count == 0;
}

static void retire_if_done(History *history, const Trim *trim) {
    Pool *pool = history->pool;
    if (!trim->counts_failures || trim->failure_count > 0 || history->is_retained ||
        !is_unused_ephemeral(pool))
        return;

    uint64_t keep_usec = usec_sub(history->keep_deadline, now_usec(CLOCK_MONOTONIC));
    if (keep_usec > 0 || history->is_stale) {
        arm_timer(history, keep_usec);
        return;
    }
    log_executor(LOG_INFO, pool->name, "Removed, since its work is done.");
    pool_retire(pool);
}

void history_evict_ephemeral_pool(HistoryService *service) {
    uint64_t now = now_usec(CLOCK_MONOTONIC);
    const History *oldest = NULL;
    Pool *pool;
    POOL_FOREACH(pool, service->registry) {
        const History *history = pool->components.history;
        if (is_unused_ephemeral(pool) && history->keep_deadline <= now &&
            (!oldest || history->oldest_finish_time < oldest->oldest_finish_time))
            oldest = history;
    }
    if (!oldest)
        return;
    log_executor(LOG_NOTICE, oldest->pool->name, "Removed, to free capacity for another executor.");
    pool_retire(oldest->pool);
}

static void on_trimmed(LoopEvent *event) {
    _cleanup_(trim_freep) Trim *trim = CONTAINER_OF(event, Trim, query.event);
    History *history = trim->history;
    history->is_trimming = false;
    history->is_retained = trim->purge.has_retained_tasks || trim->purge.has_parts_in_use;
    part_purge_finish(&trim->purge, history->service->registry);

    uint64_t interval_usec = (now_usec(CLOCK_MONOTONIC) - trim->start_time) * TRIM_INTERVAL_FACTOR;
    history->trim_interval_usec = MIN(MAX(interval_usec, TRIM_INTERVAL_USEC_MIN), TRIM_INTERVAL_USEC_MAX);

    if (trim->query.error.kind != ERROR_NONE) {
        arm_timer(history, TRIM_INTERVAL_USEC_MAX);
    } else {
        const HistoryTotals *remaining = &trim->purge.remaining;
        history->count += remaining->count;
        history->bytes += remaining->bytes;
        history->oldest_finish_time = remaining->oldest_finish_time;
        uint64_t expiry = usec_add(MIN(remaining->oldest_finish_time, remaining->oldest_count_time),
                                   trim->purge.limits.age_usec);
        arm_timer_for_limits(history,
                             expiry == USEC_INFINITY ? expiry : usec_sub(expiry, history_clock_now()));
        retire_if_done(history, trim);
    }
    pool_unref(history->pool);
}

static int start_trim(History *history) {
    const Context *context = history->service->registry->context;
    Pool *pool = history->pool;
    _cleanup_(trim_freep) Trim *trim = malloc(sizeof(Trim));
    if (!trim)
        return -ENOMEM;
    *trim = (Trim){
        .query = {.event.dispatch = on_trimmed, .run = run_trim},
        .purge.context = context,
        .purge.retentions = &history->service->retentions,
        .purge.filter = {.executor = pool ? strdup(pool->name) : NULL,
                         .orphans = !pool,
                         .resumable_states = get_resumable_states(history)},
        .purge.limits = get_limits(history),
        .history = history,
        .start_time = now_usec(CLOCK_MONOTONIC),
        .counts_failures = pool && pool_is_ephemeral(pool),
    };

    int r = pool && !trim->purge.filter.executor ? -ENOMEM : 0;
    if (r >= 0)
        r = store_submit_query(context->store, &trim->query, &(Error){});
    if (r < 0)
        return r;

    TAKE_PTR(trim);
    history->is_trimming = true;
    history->is_stale = false;
    history->count = history->bytes = 0;
    if (pool)
        pool_ref(pool);
    return 0;
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata) {
    History *history = userdata;
    timer_stop(&history->timer);
    if (history->is_trimming || start_trim(history) < 0)
        arm_timer(history, 0);
    return 0;
}

void history_init(History *history, HistoryService *service, Pool *pool) {
    *history = (History){.service = service,
                         .pool = pool,
                         .oldest_finish_time = UINT64_MAX,
                         .trim_interval_usec = TRIM_INTERVAL_USEC_MIN};
    if (pool)
        pool->components.history = history;
}

void history_start(Pool *pool) {
    pool->components.history->keep_deadline = deadline_after(EPHEMERAL_KEEP_USEC);
    history_schedule_trim(pool->components.history);
}

void history_schedule_trim(History *history) {
    history->is_stale = true;
    history->trim_interval_usec = TRIM_INTERVAL_USEC_MIN;
    arm_timer(history, 0);
}

void history_retain_for_user(Pool *pool, Retention *retention, const char *label, uid_t holder) {
    History *history = pool->components.history;
    uid_t owner = pool->context->system && holder != 0 ? holder : RETENTION_ALL_OWNERS;
    *retention = (Retention){.pool = pool_ref(pool), .entry = {pool->name, label, owner}};
    retention_index_add(&history->service->retentions, &retention->entry);
    history->retention_count++;
}

void history_release(Retention *retention) {
    History *history = retention->pool->components.history;
    retention_index_remove(&history->service->retentions, &retention->entry);
    history->retention_count--;
    history->keep_deadline = 0;
    history_schedule_trim(history);
    pool_unref(retention->pool);
}

void history_release_batch(HistoryService *service, RetentionEntry *entry) {
    retention_index_remove(&service->retentions, entry);
    Pool *pool;
    POOL_FOREACH(pool, service->registry) {
        History *history = pool->components.history;
        if (history->is_retained || history->is_trimming)
            history_schedule_trim(history);
    }
    BATCH_FOREACH_PART(part, service->registry, entry->owner, entry->label)
    if ((pool = pool_lookup(service->registry, part->executor))) {
        pool->components.history->keep_deadline = 0;
        history_schedule_trim(pool->components.history);
    }
    if (service->orphans.is_retained || service->orphans.is_trimming)
        history_schedule_trim(&service->orphans);
}

static void on_task_finished(Listener *listener, const Task *task, const TaskOutcome *outcome) {
    History *history = task->pool->components.history;
    history->count++;
    history->bytes += get_history_bytes(outcome->output_bytes, task->bytes);
    history->is_stale = true;
    history->keep_deadline = 0;
    arm_timer_for_limits(history, get_limits(history).age_usec);
}

static void on_settings_changed(Listener *listener, Pool *pool, SettingSet changed) {
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        if (changed.contains[id] && setting_table[id].affects_history)
            history_schedule_trim(pool->components.history);
}

static void on_pool_idle(Listener *listener, Pool *pool) {
    if (pool_is_ephemeral(pool))
        history_schedule_trim(pool->components.history);
}

/* No further trim may run, since a new executor can reuse the name. */
static void on_pool_retired(Listener *listener, Pool *pool) {
    History *history = pool->components.history;
    history->is_stopped = true;
    waiter_remove(&history->timer_retry);
    timer_stop(&history->timer);
}

static void on_pool_deleted(Listener *listener, Pool *pool) {
    history_schedule_trim(&CONTAINER_OF(listener, HistoryService, listener)->orphans);
}

void history_service_init(HistoryService *service, Registry *registry) {
    *service = (HistoryService){.registry = registry, .retentions.lock = PTHREAD_MUTEX_INITIALIZER};
    service->listener = (Listener){
        .on_task_finished = on_task_finished,
        .on_settings_changed = on_settings_changed,
        .on_pool_idle = on_pool_idle,
        .on_pool_retired = on_pool_retired,
        .on_pool_deleted = on_pool_deleted,
    };
    history_init(&service->orphans, service, NULL);
    registry_subscribe(registry, &service->listener);
}
