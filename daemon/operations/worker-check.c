#include "worker-check.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

#include "basic/clock.h"
#include "exec/worker.h"
#include "pool-settings.h"

#define POLL_INTERVAL_MSEC_MAX 20
#define ADOPTION_TIMEOUT_USEC (5 * USEC_PER_SEC) /* the thread with its slot number may be busy for hours */

typedef struct WorkerCheck {
    LIST_ENTRY(WorkerCheck) link;
    Pool *pool;
    bool is_prestart;
    uint64_t start_time;
    EffectiveSettings *effective; /* of the trial worker; for a renewal, the pool's when the check begins */
    PoolRowChange *change;        /* the settings to store if it starts */
    Completion completion;

    atomic_bool is_cancelled, has_successor;
    Error error;
    LoopEvent result_event, exit_event;
} WorkerCheck;

void worker_check_queue_init(WorkerCheckQueue *queue, Pool *pool) {
    *queue = (WorkerCheckQueue){};
    pool->components.worker_checks = queue;
}

static void fail_as_shut_down(WorkerCheck *check) {
    error_format(&check->error, ERROR_SHUT_DOWN,
                 "The executor '%s' was shut down while its worker was starting.", check->pool->name);
}

/* Sleeps before the next poll. Returns false, with the check's error set, if the check is cancelled. */
static bool pause_check(WorkerCheck *check, int *interval_msec) {
    if (check->is_cancelled) {
        fail_as_shut_down(check);
        return false;
    }
    *interval_msec = MIN(*interval_msec + 1, POLL_INTERVAL_MSEC_MAX);
    poll(NULL, 0, *interval_msec);
    return true;
}

static void run_prestart(WorkerCheck *check) {
    int interval_msec = 0;
    while (workers_poll_start(check->pool, check->start_time, &check->error) == 0 &&
           pause_check(check, &interval_msec))
        ;
    loop_queue_post(check->pool->context->loop_queue, &check->result_event);
}

static void run_trial(WorkerCheck *check) {
    Pool *pool = check->pool;
    Worker trial;
    int interval_msec = 0;
    int r = worker_start_trial(&trial, pool, check->effective, &check->error);
    while (r == 0 && pause_check(check, &interval_msec))
        r = worker_poll_start(&trial, &check->error);

    /* The trial worker becomes the first replacement, which saves a start. */
    bool has_workers = worker_starts_has_running_workers(pool), is_offered = r > 0 && has_workers;
    if (is_offered)
        worker_offer_spare(&trial);
    else
        worker_close(&trial);
    if (check->error.kind == ERROR_WORKER_FAILED && has_workers)
        error_format(&check->error, ERROR_WORKER_FAILED, "The running workers%s are kept. %s",
                     check->change ? " and the settings" : "", check->error.message);
    loop_queue_post(pool->context->loop_queue, &check->result_event);
    if (!is_offered)
        return;

    uint64_t deadline = deadline_after(ADOPTION_TIMEOUT_USEC);
    while (worker_is_spare(&trial) && !check->is_cancelled && !check->has_successor &&
           now_usec(CLOCK_MONOTONIC) < deadline)
        poll(NULL, 0, POLL_INTERVAL_MSEC_MAX);
    worker_close(&trial);
}

static void *run_check(void *userdata) {
    WorkerCheck *check = userdata;
    (check->is_prestart ? run_prestart : run_trial)(check);
    loop_queue_post(check->pool->context->loop_queue, &check->exit_event);
    return NULL;
}

static void start_thread(WorkerCheck *check) {
    Pool *pool = check->pool;
    if (!check->effective)
        check->effective = effective_settings_ref(pool->effective);

    pthread_t thread;
    bool is_warm = uses_warm_workers(check->effective); /* it may have changed while the check was queued */
    int r = is_warm ? pthread_create(&thread, NULL, run_check, check) : 0;
    if (is_warm && r == 0) {
        pthread_detach(thread);
        return;
    }
    if (r != 0)
        error_format(&check->error, ERROR_LIMITS_EXCEEDED, "Cannot start a thread to check the workers: %s.",
                     strerror(r));
    loop_queue_post(pool->context->loop_queue, &check->result_event);
    loop_queue_post(pool->context->loop_queue, &check->exit_event);
}

static void on_result(LoopEvent *event) {
    WorkerCheck *check = CONTAINER_OF(event, WorkerCheck, result_event);
    Pool *pool = check->pool;
    if (!check->error.kind && !pool->listed)
        error_format(&check->error, ERROR_NO_SUCH_EXECUTOR, "The executor '%s' has just been removed.",
                     pool->name);
    if (!check->error.kind && check->is_prestart && pool->run_state != STORED_RUNNING)
        fail_as_shut_down(check); /* it may have found no thread left to wait for */

    const Error *error = check->error.kind ? &check->error : NULL;
    if (!check->change) {
        if (!error && !check->is_prestart)
            pool_renew_workers(pool);
        completion_invoke(check->completion, error);
    } else if (error) {
        check->change->on_stored(check->change, error);
        pool_row_change_free(check->change);
    } else {
        pool_row_change_commit(check->change);
    }
}

static void on_thread_exit(LoopEvent *event) {
    _cleanup_free_ WorkerCheck *check = CONTAINER_OF(event, WorkerCheck, exit_event);
    Pool *pool = check->pool;
    WorkerCheck *next = LIST_NEXT(check, link);
    LIST_REMOVE(check, link);
    if (next)
        start_thread(next);
    else if (pool->components.worker_checks->deferred_drain)
        loop_queue_post(pool->context->loop_queue, TAKE_PTR(pool->components.worker_checks->deferred_drain));
    effective_settings_unref(check->effective);
    pool_unref(pool);
}

static WorkerCheck *create_check(Pool *pool, Completion completion) {
    WorkerCheck *check = malloc(sizeof(WorkerCheck));
    if (check)
        *check = (WorkerCheck){
            .pool = pool_ref(pool),
            .start_time = now_usec(CLOCK_MONOTONIC),
            .completion = completion,
            .result_event.dispatch = on_result,
            .exit_event.dispatch = on_thread_exit,
        };
    return check;
}

static void enqueue_check(WorkerCheck *check) {
    WorkerCheck *last = LIST_FIRST(&check->pool->components.worker_checks->checks);
    if (!last) {
        LIST_INSERT_HEAD(&check->pool->components.worker_checks->checks, check, link);
        start_thread(check);
        return;
    }
    while (LIST_NEXT(last, link))
        last = LIST_NEXT(last, link);
    LIST_INSERT_AFTER(last, check, link);
    last->has_successor = true;
}

static bool starts_workers(const Pool *pool, const EffectiveSettings *effective) {
    return uses_warm_workers(effective) && pool->run_state == STORED_RUNNING &&
           !pool->registry->pools.is_stopping;
}

int worker_check_prestart(Pool *pool, uint64_t *ret_started, Completion completion, Error *error) {
    WorkerCheck *check = NULL;
    if (starts_workers(pool, pool->effective)) {
        check = create_check(pool, completion);
        if (!check)
            return error_no_memory(error);
        check->is_prestart = true;
        worker_starts_reset_backoff(pool);
    }

    *ret_started = (uint64_t)executor_prestart_core_threads(pool->executor);
    if (check)
        enqueue_check(check);
    else
        completion_invoke(completion, NULL);
    return 0;
}

int worker_check_renew(Pool *pool, Completion completion, Error *error) {
    if (!starts_workers(pool, pool->effective)) {
        pool_renew_workers(pool);
        completion_invoke(completion, NULL);
        return 0;
    }

    WorkerCheck *check = create_check(pool, completion);
    if (!check)
        return error_no_memory(error);
    enqueue_check(check);
    return 0;
}

int worker_check_commit_settings(PoolRowChange *change, Error *error) {
    Pool *pool = change->pool;
    _cleanup_(effective_settings_unrefp) EffectiveSettings *effective = NULL;
    bool has_workers = worker_starts_has_running_workers(pool);
    int r = has_workers
                ? pool_config_resolve(&pool->config, &change->settings, (SettingSet){}, &effective, error)
                : 0;
    if (r < 0)
        return r;
    if (!has_workers || !starts_workers(pool, effective) ||
        !worker_settings_differ(pool->effective, effective)) {
        pool_row_change_commit(change);
        return 0;
    }

    WorkerCheck *check = create_check(pool, (Completion){});
    if (!check)
        return error_no_memory(error);
    check->effective = TAKE_PTR(effective);
    check->change = change;
    enqueue_check(check);
    return 0;
}

bool worker_check_defer_drain(Pool *pool, LoopEvent *event) {
    WorkerCheckQueue *queue = pool->components.worker_checks;
    WorkerCheck *check;
    LIST_FOREACH(check, &queue->checks, link)
        check->is_cancelled = true;
    queue->deferred_drain = LIST_EMPTY(&queue->checks) ? NULL : event;
    return queue->deferred_drain;
}
