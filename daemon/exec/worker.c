/* An unread request goes to the worker's replacement, so no request fails because a worker exited while idle.
 * A worker that never reads its first request counts as a failed start, and the pool backs off. During the
 * backoff a thread without a worker leaves requests to the threads that have one; if none has, it fails them
 * with the start error. -ENOMEM in the daemon is not a failed start: the request is queued again. */

#include "worker.h"

#include <errno.h>
#include <poll.h>

#include <string.h>
#include <sys/param.h>

#include "basic/clock.h"
#include "core/pool-status.h"
#include "job.h"
#include "runner-lease.h"
#include "slot-numbers.h"
#include "worker-error.h"

#define EXIT_WAIT_USEC USEC_PER_SEC /* between end of file and SIGTERM */
#define START_USEC_MIN (20 * USEC_PER_SEC)

#define DELIVERIES_MAX 3
#define TRIAL_SLOT_NUMBER 1
#define SLOT_POLL_MSEC 10

/* A worker that runs for BUSY_PERCENT of its start timeout gets another one, up to BUSY_START_USEC_MAX. */
#define BUSY_PERCENT 2
#define BUSY_START_USEC_MAX (10 * USEC_PER_MINUTE)

/* How long a worker must stay alive if the probe cannot see it read, or sees a launcher read for it. */
#define UNOBSERVED_START_USEC (5 * USEC_PER_SEC)
#define UNKNOWN_SAMPLES_MIN 10
#define POLLING_PERCENT 75 /* of that time in short sleeps, for a worker that never blocks on its channel */
#define LAUNCHER_START_USEC (2 * USEC_PER_SEC)

void worker_set_init(WorkerSet *set, Pool *pool) {
    *set = (WorkerSet){.renewal_lock = PTHREAD_MUTEX_INITIALIZER};
    pool->components.workers = set;
}

void worker_init(Worker *worker, Pool *pool) {
    *worker = (Worker){.pool = pool, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_lock(&pool->lock);
    LIST_INSERT_HEAD(&pool->components.workers->members, worker, link);
    pthread_mutex_unlock(&pool->lock);
}

static void mark_running(Worker *worker, bool has_started) {
    worker->channel.has_started = &worker->has_started;
    worker->has_started = has_started;
    worker->is_running = true;
    worker->served_count = 0;
    worker->last_user = NULL;
    worker->was_shared = false;
}

static int launch_process(Worker *worker, const EffectiveSettings *effective, Error *error) {
    _cleanup_(job_clear) RunnerJob job = {};
    int r = runner_lease_acquire(worker->pool, &worker->runner);
    if (r >= 0)
        r = job_prepare_worker(worker->pool, effective, worker->slot_number, &job, error);
    if (r >= 0)
        r = worker_channel_open(&worker->channel,
                                SETTING_OF(effective, WORKER_PROTOCOL).number == PROTOCOL_LINES, job.fds);
    if (r < 0)
        return r;

    job.task_id = ++worker->job_id;
    r = worker_output_open(&worker->output, &job);
    if (r >= 0)
        r = runner_start(worker->runner, &job);
    for (size_t i = 0; i < RUNNER_JOB_FDS; i++)
        closep(&job.fds[i]);
    closep(&job.worker_output.pipe_fd);
    closep(&job.worker_output.counter_fd);
    if (r < 0) {
        worker_channel_close(&worker->channel, 0);
        worker_output_close(&worker->output);
        return r;
    }

    /* A failed start delays all callers, so a request's own short timeout must not cause one. */
    uint64_t timeout_usec = SETTING_OF(effective, TASK_TIMEOUT).number;
    worker->channel.start_usec = MAX(timeout_usec == USEC_INFINITY ? 0 : timeout_usec, START_USEC_MIN);
    worker->channel.probe.runner_pid = runner_get_pid(worker->runner);
    worker->grace_usec = job.grace_usec;
    worker->has_launcher = job.has_launcher;
    worker->launch_time = now_usec(CLOCK_MONOTONIC);
    worker->window = (StartWindow){.start_time = worker->launch_time};
    mark_running(worker, false);
    return 0;
}

/* Adopts the process of the spare trial worker, if that was started with these settings. */
static bool adopt_spare(Worker *worker, const EffectiveSettings *effective, uint32_t generation) {
    Pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    Worker *spare = pool->components.workers->spare;
    bool is_match = spare && spare->slot_number == worker->slot_number &&
                    spare->permit.generation < generation &&
                    !worker_settings_differ(spare->trial_settings, effective);
    if (is_match) {
        pool->components.workers->spare = NULL;
        spare->is_running = false;
        spare->runner = TAKE(worker->runner, spare->runner);
        worker->job_id = spare->job_id;
        worker->channel = spare->channel;
        worker->output = spare->output;
        worker->grace_usec = spare->grace_usec;
        worker->launch_time = spare->launch_time;
        mark_running(worker, true);
    }
    pthread_mutex_unlock(&pool->lock);
    return is_match;
}

static bool has_valid_slot_number(const Worker *worker, const EffectiveSettings *effective) {
    return worker->slot_number > 0 && worker->slot_number <= SETTING_OF(effective, MAXIMUM_POOL_SIZE).number;
}

/* The numbers up to MaximumPoolSize may be held by retiring workers, until their processes have ended. */
static void ensure_slot_number(Worker *worker, const EffectiveSettings *effective) {
    uint64_t deadline =
        deadline_after(usec_add(SETTING_OF(effective, KILL_GRACE).number, 3 * EXIT_WAIT_USEC));
    while (!has_valid_slot_number(worker, effective) && now_usec(CLOCK_MONOTONIC) < deadline) {
        slot_numbers_release(worker->pool, worker->slot_number);
        worker->slot_number = slot_numbers_acquire(worker->pool);
        if (!has_valid_slot_number(worker, effective))
            poll(NULL, 0, SLOT_POLL_MSEC);
    }
}

/* -EBUSY while the pool backs off. */
static int start_process(Worker *worker, const EffectiveSettings *effective, uint32_t generation,
                         bool is_needed, Error *error) {
    ensure_slot_number(worker, effective);
    if (!worker_starts_acquire(worker->pool, generation, is_needed, &worker->permit))
        return -EBUSY;
    int r = adopt_spare(worker, effective, generation) ? 0 : launch_process(worker, effective, error);
    if (r < 0)
        worker_starts_release(worker->pool);
    return r;
}

/* Waits up to `timeout_usec` for the process to exit on end of file, then terminates it. *ret gets its result
 * and last output. */
static void stop_and_collect(Worker *worker, uint64_t timeout_usec, RunnerResult *ret) {
    worker_channel_close(&worker->channel, deadline_after(timeout_usec));
    worker->is_running = false;
    worker->has_started = false;
    if (!worker->trial_settings)
        worker_starts_release(worker->pool);

    /* A process closes its descriptors before its exit can be observed. */
    if (!runner_poll_result(worker->runner, timeout_usec))
        runner_terminate(worker->runner, worker->job_id, CAUSE_CANCEL);
    if (runner_wait(worker->runner, ret) == 0)
        *ret = (RunnerResult){.cause = CAUSE_VANISHED, .error = "Its runner exited."};
    worker_output_trim_tail(&worker->output, &ret->output[STREAM_OUTPUT]);
    worker_output_close(&worker->output);
}

static uint64_t get_exit_timeout(const Worker *worker) {
    return MIN(worker->grace_usec, EXIT_WAIT_USEC);
}

static void stop_process(Worker *worker) {
    RunnerResult result;
    if (worker->is_running)
        stop_and_collect(worker, get_exit_timeout(worker), &result);
}

static EffectiveSettings *get_current_settings(Pool *pool, uint32_t *ret_generation) {
    pthread_mutex_lock(&pool->lock);
    EffectiveSettings *effective = effective_settings_ref(pool->effective);
    *ret_generation = pool->components.worker_starts->generation;
    pthread_mutex_unlock(&pool->lock);
    return effective;
}

void worker_prestart(Worker *worker) {
    uint32_t generation;
    _cleanup_(effective_settings_unrefp) EffectiveSettings *effective =
        get_current_settings(worker->pool, &generation);

    /* A failure is reported when a request or a check needs the worker. */
    pthread_mutex_lock(&worker->lock);
    if (uses_warm_workers(effective) && !worker->is_running)
        start_process(worker, effective, generation, false, &(Error){});
    pthread_mutex_unlock(&worker->lock);
}

void worker_recover(Worker *worker) {
    if (TAKE(worker->should_yield, false))
        worker_starts_wait(worker->pool);
    if (!TAKE(worker->needs_replacement, false))
        return;
    pthread_mutex_lock(&worker->lock);
    stop_process(worker);
    pthread_mutex_unlock(&worker->lock);
    worker_prestart(worker);
}

void worker_close(Worker *worker) {
    Pool *pool = worker->pool;
    pthread_mutex_lock(&worker->lock);
    pthread_mutex_lock(&pool->lock);
    if (!worker->trial_settings)
        LIST_REMOVE(worker, link);
    else if (pool->components.workers->spare == worker)
        pool->components.workers->spare = NULL;
    pthread_mutex_unlock(&pool->lock);

    stop_process(worker);
    if (!worker->trial_settings)
        slot_numbers_release(pool, worker->slot_number);
    worker->runner = runner_lease_release(pool->context, worker->runner);
    pthread_mutex_unlock(&worker->lock);
}

static int set_launch_error(int r, const Error *cause, Error *error) {
    return error_set(error, ERROR_WORKER_FAILED, "The worker cannot start: %s",
                     cause->kind ? cause->message : strerrordesc_np(-r));
}

static int set_backoff_error(Pool *pool, Error *error) {
    char start_error[ERROR_MESSAGE_MAX];
    pool_get_start_error(pool, start_error);
    return error_set(error, ERROR_WORKER_FAILED, "%s (`executorctl renew %s` tries again at once.)",
                     start_error[0] ? start_error : "The worker cannot start.", pool->name);
}

static bool has_served_other_user(const Worker *worker, const Attempt *attempt) {
    return worker->was_shared || (worker->last_user && worker->last_user != attempt->task->owner);
}

/* Ensures a running process that may serve `attempt`, or sets attempt->error. -ENOMEM is transient, and sets
 * no error. */
static int ensure_process(Worker *worker, Attempt *attempt) {
    Pool *pool = worker->pool;

    /* A late line would go to the next caller, so that must be the same user. */
    bool changes_user = worker->channel.lines && has_served_other_user(worker, attempt);
    bool is_outdated = worker->is_running && attempt->worker_generation != worker->permit.generation;
    if (worker->is_running && !is_outdated && !changes_user &&
        has_valid_slot_number(worker, attempt->effective))
        return 0;

    if (is_outdated)
        pthread_mutex_lock(&pool->components.workers->renewal_lock);
    stop_process(worker);
    Error cause = {};
    int r = start_process(worker, attempt->effective, attempt->worker_generation, true, &cause);
    if (is_outdated)
        pthread_mutex_unlock(&pool->components.workers->renewal_lock);
    if (r >= 0 || r == -ENOMEM)
        return MIN(r, 0);
    if (r == -EBUSY) /* an earlier error of this attempt is more specific */
        return attempt->error.kind == ERROR_NONE ? set_backoff_error(pool, &attempt->error) : r;

    set_launch_error(r, &cause, &attempt->error);
    worker_starts_record_failure(pool, &worker->permit, &attempt->error);
    return r;
}

/* Stops a worker whose channel failed with `code`, and describes that in `error`. `attempt` is NULL for a
 * check. */
static void stop_after_failure(Worker *worker, const Attempt *attempt, int code, uint64_t timeout_usec,
                               Error *error) {
    RunnerResult result;
    stop_and_collect(worker, worker_error_is_disconnect(code) ? get_exit_timeout(worker) : 0, &result);
    WorkerFailure failure = {
        .code = code,
        .channel = &worker->channel,
        .exit = &result,
        .timeout_usec = timeout_usec,
        .has_answered = worker->served_count > 0,
        .has_partial_reply = attempt && attempt->reply.size > 0,
        .is_confidential = attempt && has_served_other_user(worker, attempt),
    };
    worker_error_format(&failure, error);
}

static void fail_attempt(Worker *worker, Attempt *attempt, int failure, uint64_t timeout_usec) {
    stop_after_failure(worker, attempt, failure, timeout_usec, &attempt->error);
    buffer_clear(&attempt->reply);
    attempt->result.cause = failure == -ETIMEDOUT || failure == -ETIME ? CAUSE_TIMEOUT : CAUSE_WORKER;
    worker->needs_replacement = failure != -ENOTCONN;
}

static void accept_answer(Worker *worker, Attempt *attempt, int status) {
    if (worker->served_count++ == 0)
        worker_starts_record_success(worker->pool, &worker->permit);
    worker->was_shared = has_served_other_user(worker, attempt);
    worker->last_user = attempt->task->owner;
    worker->needs_replacement |=
        worker->served_count >= SETTING_OF(attempt->effective, WORKER_MAX_TASKS).number;

    attempt->result.exit_code = status;
    if (status != 0)
        worker_error_format_status(status, &attempt->reply, &attempt->error);
}

/* Returns false if the request was not delivered. */
static bool send_request(Worker *worker, Attempt *attempt, const Buffer *request, uint64_t timeout_usec) {
    int status = 0;
    uint64_t start_time = now_usec(CLOCK_MONOTONIC);
    if (worker->has_started) /* output during the start may explain a failure of the first request */
        worker_output_begin_request(&worker->output);
    attempt_attach(attempt, worker->runner, worker->job_id);
    int r = worker_channel_exchange(&worker->channel, request, timeout_usec, &attempt->reply, &status,
                                    &attempt->error);

    /* A signal in flight must not hit the next request. */
    bool was_signalled = worker->needs_replacement = attempt_detach(attempt);
    attempt->result.run_usec = now_usec(CLOCK_MONOTONIC) - start_time;
    if (r >= 0) {
        accept_answer(worker, attempt, status);
        return true;
    }

    fail_attempt(worker, attempt, r, timeout_usec);
    TaskCause cause = was_signalled ? attempt_get_end_cause(attempt) : CAUSE_NONE;
    if (cause) {
        attempt->result.cause = cause;
        attempt->error.kind = ERROR_NONE;
    }
    if ((r == -ENOTCONN || r == -ETIME) && !was_signalled && worker->served_count == 0)
        worker_starts_record_failure(worker->pool, &worker->permit, &attempt->error);
    return r != -ENOTCONN || was_signalled;
}

/* The settings may have changed since the request was admitted. */
static int check_request(const EffectiveSettings *effective, const Buffer *request, Error *error) {
    if (!uses_warm_workers(effective))
        return error_set(error, ERROR_WORKER_FAILED, "The executor no longer has a WorkerCommand.");
    if (SETTING_OF(effective, WORKER_PROTOCOL).number == PROTOCOL_LINES && request->size > 0 &&
        memchr(request->data, '\n', request->size))
        return error_set(error, ERROR_WORKER_FAILED, "The executor now takes one line a request.");
    return 0;
}

/* Returns -ENOMEM if the daemon lacked the memory to start a process, else 0. */
static int serve_locked(Worker *worker, Attempt *attempt, const Buffer *request, uint64_t timeout_usec) {
    attempt->has_run = true;
    if (check_request(attempt->effective, request, &attempt->error) >= 0) {
        int r = 0;
        for (unsigned i = 0; i < DELIVERIES_MAX && (r = ensure_process(worker, attempt)) >= 0; i++) {
            attempt->result.cause = CAUSE_NONE;
            attempt->error.kind = ERROR_NONE;
            if (send_request(worker, attempt, request, timeout_usec))
                return 0;
        }
        if (r == -ENOMEM) {
            attempt->has_run = false;
            return r;
        }
        worker->should_yield = worker_starts_has_running_workers(worker->pool);
        attempt->has_run = !worker->should_yield;
    }
    attempt->result.cause = CAUSE_NOT_STARTED;
    return 0;
}

void worker_serve(Worker *worker, Attempt *attempt, const Buffer *request, uint64_t timeout_usec) {
    if (attempt_get_end_cause(attempt))
        return;
    pthread_mutex_lock(&worker->lock);
    int r = serve_locked(worker, attempt, request, timeout_usec);
    pthread_mutex_unlock(&worker->lock);
    if (r == -ENOMEM)
        attempt_wait_for_resources();
}

int worker_start_trial(Worker *trial, Pool *pool, const EffectiveSettings *effective, Error *error) {
    *trial = (Worker){.pool = pool,
                      .trial_settings = effective,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .slot_number = TRIAL_SLOT_NUMBER};
    effective_settings_unref(get_current_settings(pool, &trial->permit.generation));

    Error cause = {};
    int r = launch_process(trial, effective, &cause);
    return r < 0 ? set_launch_error(r, &cause, error) : 0;
}

/* Returns as worker_poll_start(), for a live worker in `state`; the failure is -ETIME. */
static int evaluate_start(Worker *worker, ProbeState state) {
    StartWindow *window = &worker->window;
    uint64_t now = now_usec(CLOCK_MONOTONIC), age_usec = now - worker->launch_time;
    if (state == PROBE_READING)
        return !(worker->has_launcher && worker->channel.lines) || age_usec >= LAUNCHER_START_USEC;

    /* A single PROBE_UNKNOWN sample may be of a process that is exiting. */
    window->unknown_count = state == PROBE_UNKNOWN ? window->unknown_count + 1 : 0;
    if (state == PROBE_UNKNOWN)
        return age_usec >= UNOBSERVED_START_USEC && window->unknown_count >= UNKNOWN_SAMPLES_MIN;

    window->sample_count++;
    window->running_count += state == PROBE_RUNNING;
    window->polling_count += state == PROBE_POLLING;
    if (now - window->start_time >= UNOBSERVED_START_USEC &&
        window->polling_count * 100 >= window->sample_count * POLLING_PERCENT)
        return 1;
    if (now - window->start_time < worker->channel.start_usec)
        return 0;
    if (window->running_count * 100 < window->sample_count * BUSY_PERCENT || age_usec >= BUSY_START_USEC_MAX)
        return -ETIME;
    *window = (StartWindow){.start_time = now};
    return 0;
}

int worker_poll_start(Worker *worker, Error *error) {
    int r = worker_channel_probe(&worker->channel, error);
    if (r >= 0)
        r = worker->has_started ? 1 : evaluate_start(worker, (ProbeState)r);
    if (r > 0)
        worker->has_started = true;
    if (r < 0)
        stop_after_failure(worker, NULL, r, 0, error);
    return r;
}

/* Requires worker->lock. */
static int poll_member(Worker *worker, uint64_t check_time, Error *error) {
    Pool *pool = worker->pool;
    uint32_t generation;
    _cleanup_(effective_settings_unrefp) EffectiveSettings *effective =
        get_current_settings(pool, &generation);
    if (!uses_warm_workers(effective))
        return 1;

    Error failure = {};
    if (worker->is_running && worker->permit.generation != generation)
        return 0; /* its thread is about to be renewed */
    if (worker->is_running) {
        int r = worker_poll_start(worker, &failure);
        if (r > 0)
            worker_starts_record_success(pool, &worker->permit);
        if (r >= 0)
            return r;
        if (worker->launch_time < check_time || worker->served_count > 0)
            return 0;
        *error = failure;
    } else {
        int r = start_process(worker, effective, generation, true, &failure);
        if (r >= 0 || r == -ENOMEM) /* the next poll retries */
            return 0;
        if (r == -EBUSY)
            return set_backoff_error(pool, error);
        set_launch_error(r, &failure, error);
    }
    worker_starts_record_failure(pool, &worker->permit, error);
    return error_get_result(error->kind);
}

int workers_poll_start(Pool *pool, uint64_t check_time, Error *error) {
    int r = 0;
    uint32_t member_count = 0, started_count = 0;
    bool has_busy_failed = false;

    pthread_mutex_lock(&pool->lock);
    for (Worker *worker = LIST_FIRST(&pool->components.workers->members); worker && r >= 0;
         worker = LIST_NEXT(worker, link)) {
        if (worker->check_time == check_time) {
            r = 1;
        } else if (pthread_mutex_trylock(&worker->lock) == 0) {
            /* worker->lock keeps the worker in `members`. */
            pthread_mutex_unlock(&pool->lock);
            r = poll_member(worker, check_time, error);
            pthread_mutex_lock(&pool->lock);
            pthread_mutex_unlock(&worker->lock);
        } else {
            r = worker->has_started;
            has_busy_failed |= r == 0 && pool->components.worker_starts->failure_count > 0;
        }
        if (r > 0)
            worker->check_time = check_time;
        member_count++;
        started_count += r > 0;
    }
    pthread_mutex_unlock(&pool->lock);
    if (r < 0)
        return r;
    if (has_busy_failed)
        return set_backoff_error(pool, error);

    /* A new thread is counted before its worker is in the list. */
    ExecutorStats stats;
    executor_get_stats(pool->executor, &stats);
    return started_count == member_count && member_count >= stats.pool_size;
}

void worker_offer_spare(Worker *trial) {
    pthread_mutex_lock(&trial->pool->lock);
    trial->pool->components.workers->spare = trial;
    pthread_mutex_unlock(&trial->pool->lock);
}

bool worker_is_spare(Worker *trial) {
    pthread_mutex_lock(&trial->pool->lock);
    bool is_spare = trial->pool->components.workers->spare == trial;
    pthread_mutex_unlock(&trial->pool->lock);
    return is_spare;
}
