/* Running out of memory and threads. The linker routes the library's calls through the wrappers here. */
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "pool-support.h"

#define BACKLOG_SIZE 3000

void *__real_malloc(size_t size);
void *__real_calloc(size_t n, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void __real_free(void *pointer);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*start)(void *), void *arg);
__typeof__(__real_malloc) __wrap_malloc;
__typeof__(__real_calloc) __wrap_calloc;
__typeof__(__real_aligned_alloc) __wrap_aligned_alloc;
__typeof__(__real_free) __wrap_free;
__typeof__(__real_pthread_create) __wrap_pthread_create;

/* Calls are numbered from 1, and those from first_fault to last_fault fail. */
static _Atomic unsigned n_calls, first_fault, last_fault;
static _Atomic int n_blocks;

static void set_fault_range(unsigned first, unsigned last) {
    last_fault = 0;
    n_calls = 0;
    first_fault = first;
    last_fault = last;
}

static bool should_inject_fault(void) {
    unsigned call = ++n_calls;

    return call >= first_fault && call <= last_fault;
}

static void *count_allocation(void *pointer) {
    n_blocks += pointer != NULL;
    return pointer;
}

void *__wrap_malloc(size_t size) {
    return should_inject_fault() ? NULL : count_allocation(__real_malloc(size));
}

void *__wrap_calloc(size_t n, size_t size) {
    return should_inject_fault() ? NULL : count_allocation(__real_calloc(n, size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return should_inject_fault() ? NULL : count_allocation(__real_aligned_alloc(alignment, size));
}

void __wrap_free(void *pointer) {
    n_blocks -= pointer != NULL;
    __real_free(pointer);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*start)(void *), void *arg) {
    return should_inject_fault() ? EAGAIN : __real_pthread_create(thread, attr, start, arg);
}

static _Atomic unsigned n_completed, n_starts;

static void count_function(void *arg) {
    n_completed++;
}

static void count_task(ExecutorTask *task) {
    n_completed++;
}

static void *count_future(void *arg) {
    n_completed++;
    return NULL;
}

static void on_discard(const ExecutorWork *work, void *userdata) {
    n_completed++;
}

static void run_latch_and_count(void *latch) {
    run_latch(latch);
    n_completed++;
}

static unsigned is_accepted(int r) {
    assert_true(r >= 0 || r == -ENOMEM);
    return r >= 0;
}

/* Reaches every call that allocates or starts a thread. Returns the number of accepted jobs. */
static unsigned exercise_pool(Executor *pool, ExecutorConfig *config) {
    static ExecutorTask tasks[BACKLOG_SIZE];
    unsigned n = 0;

    for (unsigned i = 0; i < 3; i++)
        n += is_accepted(executor_execute(pool, run_latch_and_count, &latches[i]));
    for (unsigned i = 0; i < 3; i++) {
        ExecutorFuture *future = NULL;

        n += is_accepted(executor_submit(pool, count_future, NULL, &future));
        executor_future_free(future);
    }
    for (unsigned i = 0; i < BACKLOG_SIZE; i++) {
        tasks[i] = (ExecutorTask){.run = count_task};
        n += is_accepted(executor_execute_task(pool, &tasks[i]));
    }
    for (unsigned i = 0; i < BACKLOG_SIZE; i++)
        n += is_accepted(executor_execute(pool, count_function, NULL));

    config->core_pool_size = config->maximum_pool_size = 5;
    assert_int_equal(executor_configure(pool, config), 0);
    executor_prestart_core_threads(pool);
    executor_renew_workers(pool);
    return n;
}

/* Returns whether the fault was injected. */
static bool run_with_faults(ExecutorConfig config, unsigned first, unsigned last) {
    Executor *pool = NULL;
    unsigned n = 0;

    reset_latches(NULL);
    n_completed = 0;
    set_fault_range(first, last);
    if (is_accepted(executor_new(&config, &pool))) {
        n = exercise_pool(pool, &config);
        open_all_latches();
        WAIT_UNTIL(n_completed == n);
    }
    executor_free(pool);
    assert_int_equal(n_completed, n);
    assert_int_equal(n_blocks, 0);
    return n_calls >= first;
}

static void test_each_injected_fault(void **state) {
    for (unsigned variant = 0; variant < 4; variant++) {
        ExecutorConfig config = make_config(variant % 2, 3, variant % 2 ? EXECUTOR_QUEUE_UNBOUNDED : 4096);
        unsigned call = 1;

        config.growth = EXECUTOR_GROWTH_AUTO;
        config.rejection_policy = EXECUTOR_POLICY_DISCARD_OLDEST;
        config.on_discard = on_discard;
        while (run_with_faults(config, call, variant < 2 ? call : UINT_MAX))
            call++;
        assert_true(call > 15);
    }
}

static void test_work_is_refused_without_a_worker(void **state) {
    set_fault_range(0, 0);
    Executor *pool = create_pool(2, 2, 9);

    set_fault_range(1, UINT_MAX);
    assert_int_equal(executor_execute_task(pool, &latches[0].task), -ENOMEM);
    assert_int_equal(get_stats(pool).task_count, 0);
    set_fault_range(3, UINT_MAX);
    submit_latches(pool, 0, 1);
    assert_int_equal(get_stats(pool).queue_size, 1);

    set_fault_range(0, 0);
    submit_latches(pool, 2, 2);
    WAIT_UNTIL(latches[1].started);
    finish_pool(pool);
}

static void test_offered_work_waits_for_a_thread(void **state) {
    ExecutorConfig config = make_config(0, 1, 9);

    set_fault_range(0, 0);
    config.queue = &latch_queue;
    Executor *pool = create_pool_from_config(&config);
    set_fault_range(1, UINT_MAX);
    assert_int_equal(executor_offer(pool, &latches[0].task, NULL), 0);
    assert_int_equal(executor_reserve(pool), 0);
    assert_int_equal(executor_publish(pool, &latches[1].task, EXECUTOR_PUBLISH_AT_ONCE), 0);
    assert_int_equal(executor_ensure_workers(pool), -ENOMEM);
    assert_true(get_stats(pool).pool_size == 0 && get_stats(pool).queue_size == 2);

    set_fault_range(0, 0);
    assert_int_equal(executor_ensure_workers(pool), 0);
    WAIT_UNTIL(latches[0].started);
    finish_pool(pool);
}

static void test_awaiting_termination_tries_again(void **state) {
    set_fault_range(0, 0);
    Executor *pool = create_pool(1, 1, 9);

    set_fault_range(1, UINT_MAX);
    open_all_latches();
    assert_int_equal(executor_offer(pool, &latches[0].task, NULL), 0);
    executor_shutdown(pool);
    set_fault_range(0, 0);
    assert_int_equal(executor_await_termination(pool, TIMEOUT_USEC), 0);
    assert_int_equal(latches[0].finished, 1);
    executor_free(pool);
}

static void *count_start(void *userdata) {
    n_starts++;
    return NULL;
}

static void test_renewal_without_threads_keeps_the_size(void **state) {
    ExecutorConfig config = make_config(2, 2, 9);

    set_fault_range(0, 0);
    config.on_worker_start = count_start;
    Executor *pool = create_pool_from_config(&config);
    assert_int_equal(executor_prestart_core_threads(pool), 2);
    set_fault_range(1, UINT_MAX);
    executor_renew_workers(pool);
    WAIT_UNTIL(n_starts == 4);
    submit_latches(pool, 0, 1);
    WAIT_UNTIL(latches[0].started && latches[1].started);
    finish_pool(pool);
}

static void test_tasks_never_allocate(void **state) {
    static ExecutorTask tasks[10 * BACKLOG_SIZE];

    set_fault_range(0, 0);
    Executor *pool = create_pool(1, 1, EXECUTOR_QUEUE_UNBOUNDED);
    submit_latches(pool, 0, 0);
    set_fault_range(0, 0);
    n_completed = 0;
    for (unsigned i = 0; i < 10 * BACKLOG_SIZE; i++) {
        tasks[i].run = count_task;
        assert_int_equal(executor_execute_task(pool, &tasks[i]), 0);
    }
    finish_pool(pool);
    assert_true(n_completed == 10 * BACKLOG_SIZE && n_calls == 0);
}

static void test_memory_of_a_backlog_is_returned(void **state) {
    set_fault_range(0, 0);
    Executor *pool = create_pool(1, 1, EXECUTOR_QUEUE_UNBOUNDED);
    submit_latches(pool, 0, 0);
    int n_when_idle = n_blocks;

    for (unsigned i = 0; i < 10 * BACKLOG_SIZE; i++)
        assert_int_equal(executor_execute(pool, count_function, NULL), 0);
    assert_true(n_blocks > n_when_idle);
    open_all_latches();
    WAIT_UNTIL(n_blocks == n_when_idle);
    finish_pool(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_each_injected_fault),
        POOL_TEST(test_work_is_refused_without_a_worker),
        POOL_TEST(test_offered_work_waits_for_a_thread),
        POOL_TEST(test_awaiting_termination_tries_again),
        POOL_TEST(test_renewal_without_threads_keeps_the_size),
        POOL_TEST(test_tasks_never_allocate),
        POOL_TEST(test_memory_of_a_backlog_is_returned),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
