/* Run states, interruption, pausing, and the worker life cycle. */
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "pool-support.h"

typedef struct Hooks {
    Executor *pool;
    _Atomic unsigned starts, exits, before_count, after_count, terminations, errors;
    _Atomic unsigned exits_allowed;
} Hooks;

static void *count_start(void *userdata) {
    ((Hooks *)userdata)->starts++;
    return &latches[executor_worker_slot()];
}

static void count_exit(void *data, void *userdata) {
    Hooks *hooks = userdata;
    unsigned exit_number = ++hooks->exits;

    hooks->errors += data != &latches[executor_worker_slot()] || data != executor_worker_data();
    WAIT_UNTIL(hooks->exits_allowed >= exit_number);
}

static void count_before(const ExecutorWork *work, void *userdata) {
    ((Hooks *)userdata)->before_count++;
    ((Hooks *)userdata)->errors += get_latch(work)->started;
}

static void count_after(const ExecutorWork *work, void *userdata) {
    ((Hooks *)userdata)->after_count++;
    ((Hooks *)userdata)->errors += !get_latch(work)->finished;
}

static void count_termination(void *userdata) {
    Hooks *hooks = userdata;

    hooks->errors += get_stats(hooks->pool).state != EXECUTOR_TERMINATED || hooks->starts != hooks->exits;
    hooks->terminations++;
}

static Executor *create_pool_with_hooks(ExecutorConfig config, Hooks *hooks) {
    config.on_worker_start = count_start;
    config.on_worker_exit = count_exit;
    config.before_execute = count_before;
    config.after_execute = count_after;
    config.on_terminated = count_termination;
    config.userdata = hooks;
    return hooks->pool = create_pool_from_config(&config);
}

static void test_hooks_see_every_kind_of_work(void **state) {
    Hooks hooks = {.exits_allowed = UINT_MAX};
    Executor *pool = create_pool_with_hooks(make_config(1, 1, 9), &hooks);
    ExecutorFuture *kept, *cancelled;

    submit_latches(pool, 0, 0);
    assert_int_equal(executor_execute(pool, run_latch, &latches[1]), 0);
    assert_int_equal(executor_submit(pool, call_latch, &latches[2], &kept), 0);
    assert_int_equal(executor_submit(pool, call_latch, &latches[3], &cancelled), 0);
    assert_int_equal(executor_future_cancel(cancelled, false), 1);
    finish_pool(pool);

    assert_true(hooks.before_count == 3 && hooks.after_count == 3 && hooks.starts == 1 &&
                hooks.terminations == 1);
    assert_int_equal(hooks.errors, 0);
    assert_int_equal(executor_future_wait(kept, 0, NULL), 0);
    executor_future_free(kept);
    executor_future_free(cancelled);
}

static void test_exit_hook_delays_termination_and_keeps_its_slot(void **state) {
    ExecutorConfig config = make_config(0, 2, 0);
    Hooks hooks = {0};

    config.keep_alive_usec = 0;
    Executor *pool = create_pool_with_hooks(config, &hooks);
    open_all_latches();
    submit_latches(pool, 0, 0);
    WAIT_UNTIL(hooks.exits == 1);
    assert_int_equal(get_stats(pool).pool_size, 0);
    submit_latches(pool, 1, 1);
    WAIT_UNTIL(hooks.exits == 2);
    assert_int_equal(latches[1].slot, 1);

    executor_shutdown(pool);
    assert_int_equal(executor_await_termination(pool, 1000), -ETIMEDOUT);
    assert_int_equal(get_stats(pool).state, EXECUTOR_SHUTDOWN);
    hooks.exits_allowed = 2;
    WAIT_UNTIL(hooks.terminations == 1);
    executor_shutdown_now(pool, NULL, NULL);
    executor_free(pool);
    assert_true(hooks.terminations == 1 && hooks.errors == 0);
}

static void test_slots_are_reused(void **state) {
    ExecutorConfig config = make_config(3, 3, 0);
    Executor *pool = create_pool_from_config(&config);

    submit_latches(pool, 0, 2);
    WAIT_UNTIL(latches[0].started && latches[1].started && latches[2].started);
    assert_true(latches[0].slot == 0 && latches[1].slot == 1 && latches[2].slot == 2);
    executor_renew_workers(pool);
    latch_open(&latches[1]);
    WAIT_UNTIL(executor_execute_task(pool, &latches[3].task) == 0);
    WAIT_UNTIL(latches[3].started);
    assert_int_equal(latches[3].slot, 1);
    assert_int_equal(executor_worker_slot(), UINT_MAX);
    assert_null(executor_worker_data());
    finish_pool(pool);
}

static void test_renewal_is_one_at_a_time_and_between_tasks(void **state) {
    Hooks hooks = {0};
    Executor *pool = create_pool_with_hooks(make_config(3, 3, 9), &hooks);

    submit_latches(pool, 0, 0);
    assert_int_equal(executor_prestart_core_threads(pool), 2);
    WAIT_UNTIL(hooks.starts == 3);
    executor_renew_workers(pool);
    for (unsigned exit_number = 1; exit_number <= 3; exit_number++) {
        WAIT_UNTIL(hooks.exits == exit_number);
        assert_int_equal(executor_await_termination(pool, 1000), -ETIMEDOUT);
        assert_true(hooks.exits == exit_number && hooks.starts == 2 + exit_number);
        assert_int_equal(get_stats(pool).pool_size, 3);
        hooks.exits_allowed = exit_number;
        WAIT_UNTIL(hooks.starts == 3 + exit_number);
        if (exit_number == 2)
            latch_open(&latches[0]);
    }

    assert_int_equal(get_stats(pool).largest_pool_size, 3);
    hooks.exits_allowed = UINT_MAX;
    finish_pool(pool);
    assert_true(hooks.starts == 6 && hooks.errors == 0);
}

static void test_renewal_rejects_nothing(void **state) {
    Hooks hooks = {0};
    Executor *pool = create_pool_with_hooks(make_config(1, 1, 0), &hooks);

    assert_int_equal(executor_prestart_core_threads(pool), 1);
    executor_renew_workers(pool);
    WAIT_UNTIL(hooks.exits == 1);
    submit_latches(pool, 0, 0);
    assert_int_equal(executor_execute_task(pool, &latches[1].task), -EAGAIN);
    hooks.exits_allowed = UINT_MAX;
    finish_pool(pool);
    assert_int_equal(latches[0].finished, 1);
}

static void block_after_interrupt(void *latch) {
    Latch *self = latch;

    self->started++;
    self->interrupted = executor_sleep(EXECUTOR_FOREVER) == -EINTR && executor_interrupted();
    WAIT_UNTIL(self->open);
}

static void record_order(const ExecutorWork *work, void *count) {
    get_latch(work)->order = ++*(unsigned *)count;
    get_latch(work)->priority = work->task ? 1 : work->function == run_latch ? 2 : 0;
}

static void test_stop(void **state) {
    Executor *pool = create_pool(2, 2, 9);
    unsigned count = 0;

    submit_latches(pool, 0, 0);
    assert_int_equal(executor_execute(pool, block_after_interrupt, &latches[1]), 0);
    submit_latches(pool, 2, 2);
    assert_int_equal(executor_execute(pool, run_latch, &latches[3]), 0);

    executor_shutdown_now(pool, record_order, &count);
    assert_true(count == 2 && latches[2].order == 1 && latches[3].order == 2);
    assert_true(latches[2].priority == 1 && latches[3].priority == 2);
    WAIT_UNTIL(latches[0].interrupted && latches[1].interrupted && get_stats(pool).pool_size == 1);

    executor_shutdown(pool);
    assert_int_equal(get_stats(pool).state, EXECUTOR_STOP);
    assert_int_equal(executor_execute_task(pool, &latches[4].task), -ESHUTDOWN);
    assert_int_equal(executor_prestart_core_threads(pool), 0);
    assert_int_equal(executor_await_termination(pool, 0), -ETIMEDOUT);
    finish_pool(pool);
    assert_true(!latches[2].started && !latches[3].started && !latches[2].discarded);
}

static void test_other_threads_are_never_interrupted(void **state) {
    assert_false(executor_interrupted());
    assert_int_equal(executor_interrupt_fd(), -ESRCH);
    assert_int_equal(executor_sleep(1), 0);
}

static void poll_for_interrupt(void *is_polling) {
    struct pollfd interrupt = {.fd = executor_interrupt_fd(), .events = POLLIN};

    *(_Atomic bool *)is_polling = true;
    poll(&interrupt, 1, -1);
}

static void *stop_while_cancelled(void *pool) {
    pthread_cancel(pthread_self());
    executor_shutdown_now(pool, NULL, NULL);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    return pool;
}

static void test_a_cancelled_thread_does_not_end_under_the_lock(void **state) {
    static _Atomic bool is_polling;
    Executor *pool = create_pool(1, 1, 0);
    pthread_t thread;
    void *result;

    assert_int_equal(executor_execute(pool, poll_for_interrupt, &is_polling), 0);
    WAIT_UNTIL(is_polling);
    assert_int_equal(pthread_create(&thread, NULL, stop_while_cancelled, pool), 0);
    pthread_join(thread, &result);
    assert_ptr_equal(result, pool);
    finish_pool(pool);
}

static void test_pause(void **state) {
    Executor *pool = create_pool(1, 3, 2);

    submit_latches(pool, 0, 1);
    executor_pause(pool);
    latch_open(&latches[0]);
    WAIT_UNTIL(get_stats(pool).active_count == 0);
    submit_latches(pool, 2, 2);
    assert_int_equal(executor_execute_task(pool, &latches[3].task), -EAGAIN);
    assert_true(get_stats(pool).paused && get_stats(pool).queue_size == 2 && get_stats(pool).pool_size == 1);

    executor_resume(pool);
    WAIT_UNTIL(latches[1].started);
    executor_pause(pool);
    executor_shutdown(pool);
    executor_pause(pool);
    assert_false(get_stats(pool).paused);
    finish_pool(pool);
    assert_int_equal(latches[2].finished, 1);
}

static void test_shutdown_starts_workers_for_a_paused_pool(void **state) {
    Executor *pool = create_pool(0, 1, 9);

    executor_pause(pool);
    submit_latches(pool, 0, 2);
    assert_int_equal(get_stats(pool).pool_size, 0);
    finish_pool(pool);
    assert_int_equal(latches[2].finished, 1);
}

static void *manage_own_pool(void *pool) {
    ExecutorConfig config = make_config(2, 2, 9);
    bool ok = executor_configure(pool, &config) == 0 && executor_execute_task(pool, &latches[0].task) == 0;

    WAIT_UNTIL(latches[0].started);
    executor_shutdown_now(pool, NULL, NULL);
    ok = ok && executor_interrupted() && executor_await_termination(pool, EXECUTOR_FOREVER) == -EDEADLK;
    return ok ? pool : NULL;
}

static void test_task_manages_its_own_pool(void **state) {
    Executor *pool = create_pool(1, 1, 9);
    ExecutorFuture *future;
    void *result;

    assert_int_equal(executor_submit(pool, manage_own_pool, pool, &future), 0);
    assert_int_equal(executor_await_termination(pool, TIMEOUT_USEC), 0);
    assert_int_equal(executor_future_wait(future, 0, &result), 0);
    assert_ptr_equal(result, pool);
    executor_future_free(future);
    executor_free(pool);
}

typedef struct ThreadAttributes {
    char name[16];
    size_t stack_size;
    int priority;
    sigset_t mask;
} ThreadAttributes;

static void read_thread_attributes(void *arg) {
    ThreadAttributes *result = arg;
    pthread_attr_t attributes;

    pthread_getname_np(pthread_self(), result->name, sizeof(result->name));
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, &result->stack_size);
    pthread_attr_destroy(&attributes);
    result->priority = getpriority(PRIO_PROCESS, gettid());
    pthread_sigmask(SIG_SETMASK, NULL, &result->mask);
}

static void test_thread_attributes(void **state) {
    ExecutorConfig config = make_config(1, 1, 0);
    ThreadAttributes worker, self;

    config.thread_name = "a-name-that-is-too-long";
    config.stack_size = 32 << 20;
    config.nice = 3;
    Executor *pool = create_pool_from_config(&config);
    assert_int_equal(executor_execute(pool, read_thread_attributes, &worker), 0);
    finish_pool(pool);
    read_thread_attributes(&self);

    assert_string_equal(worker.name, "a-name-that-i-0");
    assert_true(worker.stack_size >= config.stack_size);
    assert_int_equal(worker.priority, self.priority < 16 ? self.priority + 3 : 19);
    assert_true(sigismember(&worker.mask, SIGTERM) && !sigismember(&self.mask, SIGTERM));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_hooks_see_every_kind_of_work),
        POOL_TEST(test_exit_hook_delays_termination_and_keeps_its_slot),
        POOL_TEST(test_slots_are_reused),
        POOL_TEST(test_renewal_is_one_at_a_time_and_between_tasks),
        POOL_TEST(test_renewal_rejects_nothing),
        POOL_TEST(test_stop),
        POOL_TEST(test_other_threads_are_never_interrupted),
        POOL_TEST(test_a_cancelled_thread_does_not_end_under_the_lock),
        POOL_TEST(test_pause),
        POOL_TEST(test_shutdown_starts_workers_for_a_paused_pool),
        POOL_TEST(test_task_manages_its_own_pool),
        POOL_TEST(test_thread_attributes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
