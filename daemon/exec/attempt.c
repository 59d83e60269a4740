#include "attempt.h"

#include <errno.h>

#include "basic/clock.h"
#include "slot-numbers.h"
#include "worker-starts.h"

#define EXHAUSTION_PAUSE_USEC (200 * USEC_PER_MSEC)

void attempt_wait_for_resources(void) {
    struct timespec pause = timespec_from_usec(EXHAUSTION_PAUSE_USEC);
    nanosleep(&pause, NULL);
}

void attempt_list_init(AttemptList *list, Pool *pool) {
    LIST_INIT(list);
    pool->components.attempts = list;
}

static TaskCause get_end_cause_locked(const Task *task) {
    return task->end_cause ?: task->pool->end_cause;
}

static void forward_end_cause_locked(Attempt *attempt) {
    TaskCause cause = get_end_cause_locked(attempt->task);
    if (cause && attempt->runner) {
        runner_terminate(attempt->runner, attempt->job_id, cause);
        attempt->was_signalled = true;
    }
}

void attempt_begin(Attempt *attempt, Task *task) {
    Pool *pool = task->pool;
    attempt->task = task;
    attempt->result.exit_code = -1;
    attempt->queue_wait_usec = usec_sub(now_usec(CLOCK_MONOTONIC), task->enqueue_time);

    pthread_mutex_lock(&pool->lock);
    attempt->effective = effective_settings_ref(pool->effective);
    attempt->worker_generation = pool->components.worker_starts->generation;
    LIST_INSERT_HEAD(pool->components.attempts, attempt, link);
    task->attempt = attempt;
    pthread_mutex_unlock(&pool->lock);
}

TaskCause attempt_end(Attempt *attempt) {
    Pool *pool = attempt->task->pool;
    pthread_mutex_lock(&pool->lock);
    LIST_REMOVE(attempt, link);
    attempt->task->attempt = NULL;
    TaskCause cause = get_end_cause_locked(attempt->task);
    pthread_mutex_unlock(&pool->lock);

    slot_numbers_release(pool, attempt->slot_number);
    attempt->effective = effective_settings_unref(attempt->effective);
    return cause;
}

TaskCause attempt_get_end_cause(Attempt *attempt) {
    Pool *pool = attempt->task->pool;
    pthread_mutex_lock(&pool->lock);
    TaskCause cause = get_end_cause_locked(attempt->task);
    pthread_mutex_unlock(&pool->lock);
    return cause;
}

void attempt_attach(Attempt *attempt, Runner *runner, uint64_t job_id) {
    Pool *pool = attempt->task->pool;
    pthread_mutex_lock(&pool->lock);
    attempt->runner = runner;
    attempt->job_id = job_id;
    forward_end_cause_locked(attempt);
    int signal = TAKE(attempt->pending_signal, 0);
    if (signal) {
        runner_kill(runner, job_id, signal);
        attempt->was_signalled = true;
    }
    pthread_mutex_unlock(&pool->lock);
}

bool attempt_detach(Attempt *attempt) {
    Pool *pool = attempt->task->pool;
    pthread_mutex_lock(&pool->lock);
    attempt->runner = NULL;
    bool was_signalled = TAKE(attempt->was_signalled, false);
    pthread_mutex_unlock(&pool->lock);
    return was_signalled;
}

void attempt_cancel(Task *task, TaskCause cause) {
    pthread_mutex_lock(&task->pool->lock);
    if (!task->end_cause) {
        task->end_cause = cause;
        if (task->attempt)
            forward_end_cause_locked(task->attempt);
    }
    pthread_mutex_unlock(&task->pool->lock);
}

void attempts_cancel_all(Pool *pool) {
    pthread_mutex_lock(&pool->lock);
    Attempt *attempt;
    LIST_FOREACH(attempt, pool->components.attempts, link)
        forward_end_cause_locked(attempt);
    pthread_mutex_unlock(&pool->lock);
}

int attempt_kill(Task *task, int signal) {
    pthread_mutex_lock(&task->pool->lock);
    Attempt *attempt = task->location == LOCATION_POOL ? task->attempt : NULL;
    int r = attempt ? 0 : -ESRCH;
    if (attempt && attempt->runner) {
        r = runner_kill(attempt->runner, attempt->job_id, signal);
        attempt->was_signalled = true;
    } else if (attempt) {
        attempt->pending_signal = signal;
    }
    pthread_mutex_unlock(&task->pool->lock);
    return r;
}
