/* Futures. One word holds the state and both references, the pool's and the owner's. */
#include <errno.h>
#include <stdlib.h>

#include "pool.h"

enum {
    STARTED = 1 << 0,
    CANCELLED = 1 << 1,
    INTERRUPTING = 1 << 2, /* a canceller is using `runner`, which must not start another job until then */
    INTERRUPTED = 1 << 3,
    HAS_WAITERS = 1 << 4,
    POOL_DONE = 1 << 5,
    OWNER_DONE = 1 << 6, /* all within FUTEX_VALUE_MASK */
};

struct ExecutorFuture {
    _Atomic uint32_t state;
    ExecutorCallable callable;
    void *arg;
    void *result;
    Worker *runner;
};

ExecutorWork pool_describe_future(const ExecutorFuture *future) {
    return (ExecutorWork){.callable = future->callable, .arg = future->arg};
}

/* Sets `bits` unless any of `unless` is set. Returns the state before. */
static uint32_t set_unless(ExecutorFuture *future, uint32_t bits, uint32_t unless) {
    uint32_t state = atomic_load(&future->state);

    while (!(state & unless) && !atomic_compare_exchange_weak(&future->state, &state, state | bits))
        ;
    return state;
}

/* Drops the pool's reference, and returns the previous state. The future may be freed afterwards. */
static uint32_t release_future(ExecutorFuture *future, uint32_t bits) {
    uint32_t state;

    while ((state = set_unless(future, POOL_DONE | bits, INTERRUPTING)) & INTERRUPTING)
        wait_on_futex(&future->state, state, NEVER);

    if (state & OWNER_DONE)
        free(future);
    else if (state & HAS_WAITERS)
        wake_futex(&future->state);
    return state;
}

bool pool_start_future(ExecutorFuture *future) {
    future->runner = pool_get_current_worker();
    if (!(set_unless(future, STARTED, CANCELLED) & CANCELLED))
        return true;

    release_future(future, 0);
    return false;
}

void pool_finish_future(ExecutorFuture *future) {
    Worker *runner = future->runner;

    future->result = future->callable(future->arg);
    if (release_future(future, 0) & INTERRUPTED)
        pool_clear_task_interrupt(runner);
}

void pool_run_future(void *future) {
    if (pool_start_future(future))
        pool_finish_future(future);
}

/* Returns false if its owner had cancelled it already. */
bool pool_withdraw_future(ExecutorFuture *future) {
    return !(release_future(future, CANCELLED) & CANCELLED);
}

bool pool_drop_cancelled_future(Job job) {
    ExecutorFuture *future = job.arg;

    if (job.function != pool_run_future || !(atomic_load(&future->state) & CANCELLED))
        return false;

    release_future(future, 0);
    return true;
}

int executor_submit(Executor *executor, ExecutorCallable callable, void *arg, ExecutorFuture **ret_future) {
    if (!callable)
        return -EINVAL;

    ExecutorFuture *future = malloc(sizeof(*future));
    if (!future)
        return -ENOMEM;

    *future = (ExecutorFuture){.callable = callable, .arg = arg};
    int r = executor_execute(executor, pool_run_future, future);
    if (r < 0)
        free(future);
    else
        *ret_future = future;
    return r;
}

static bool is_done(void *future) {
    return atomic_load(&((ExecutorFuture *)future)->state) & (POOL_DONE | CANCELLED);
}

static int sleep_until_done(ExecutorFuture *future, uint64_t deadline) {
    for (;;) {
        uint32_t state = atomic_fetch_or(&future->state, HAS_WAITERS) | HAS_WAITERS;

        if (state & (POOL_DONE | CANCELLED))
            return 0;
        if (executor_interrupted())
            return -EINTR;
        if (!wait_on_futex(&future->state, state, deadline))
            return -ETIMEDOUT;
    }
}

static int wait_until_done(ExecutorFuture *future, uint64_t timeout_usec) {
    static _Thread_local Spinner spinner;
    uint64_t deadline =
        timeout_usec == EXECUTOR_FOREVER ? NEVER : clock_add_usec(clock_now_nsec(), timeout_usec);

    if (spin_until(&spinner, is_done, future))
        return 0;

    pool_set_awaited_futex(&future->state);
    int r = sleep_until_done(future, deadline);
    pool_set_awaited_futex(NULL);
    return r;
}

int executor_future_wait(ExecutorFuture *future, uint64_t timeout_usec, void **ret_result) {
    int r = is_done(future) ? 0 : timeout_usec == 0 ? -ETIMEDOUT : wait_until_done(future, timeout_usec);

    if (r < 0)
        return r;
    if (atomic_load(&future->state) & CANCELLED)
        return -ECANCELED;

    if (ret_result)
        *ret_result = future->result;
    return 0;
}

static void interrupt_runner(ExecutorFuture *future) {
    uint32_t excluded_bits = INTERRUPTING | INTERRUPTED | POOL_DONE;

    if (!future->runner || (set_unless(future, INTERRUPTING, excluded_bits) & excluded_bits))
        return;

    pool_interrupt(future->runner, INTERRUPT_TASK);
    atomic_fetch_xor(&future->state, INTERRUPTING | INTERRUPTED);
    wake_futex(&future->state);
}

int executor_future_cancel(ExecutorFuture *future, bool interrupt) {
    uint32_t state = set_unless(future, CANCELLED, STARTED | CANCELLED);

    if ((state & STARTED) && interrupt)
        interrupt_runner(future);
    if (state & (STARTED | CANCELLED))
        return 0;

    if (state & HAS_WAITERS)
        wake_futex(&future->state);
    return 1;
}

ExecutorFuture *executor_future_free(ExecutorFuture *future) {
    if (future && (set_unless(future, OWNER_DONE, POOL_DONE) & POOL_DONE))
        free(future);
    return NULL;
}
