/* Small programs on the pool. They share their data through plain variables, and add no ordering of their own
 * before a task has run, so whatever the pool fails to order is a data race or a thread that sleeps forever.
 */
#include <errno.h>
#include <pthread.h>

#include "../../../lib/executor.h"
#include "../../../lib/pool/wait.h"
#include "machine.h"

#define ITEMS 8

typedef struct Run Run;

typedef struct Item {
    ExecutorTask task;
    Run *run;
    int input, completion_count;
    uint32_t awaited_count; /* it blocks until this many items are complete */
} Item;

struct Run {
    Executor *pool;
    Item items[ITEMS];
    unsigned n_items;
    _Atomic uint32_t n_completions;
};

static void wait_for_completions(Run *run, uint32_t n) {
    for (uint32_t seen; (seen = atomic_load_explicit(&run->n_completions, memory_order_relaxed)) < n;)
        wait_on_futex(&run->n_completions, seen, NEVER);
}

static void complete_item(Item *item) {
    Run *run = item->run;

    require(item->input == 1);
    item->completion_count++;
    atomic_fetch_add_explicit(&run->n_completions, 1, memory_order_relaxed);
    wake_futex(&run->n_completions);
}

static void run_item(void *arg) {
    Item *item = arg;

    complete_item(item);
    wait_for_completions(item->run, item->awaited_count);
}

static void run_task(ExecutorTask *task) {
    run_item(task);
}

static void *call_item(void *item) {
    run_item(item);
    return item;
}

static void on_discard(const ExecutorWork *work, void *userdata) {
    complete_item(work->task ? (Item *)work->task : work->arg);
}

static ExecutorConfig make_config(uint32_t core, uint32_t maximum, uint32_t capacity) {
    return (ExecutorConfig){.core_pool_size = core,
                            .maximum_pool_size = maximum,
                            .queue_capacity = capacity,
                            .keep_alive_usec = EXECUTOR_FOREVER,
                            .rejection_policy = EXECUTOR_POLICY_BLOCK,
                            .on_discard = on_discard};
}

static ExecutorConfig make_fixed_config(uint32_t size) {
    return make_config(size, size, EXECUTOR_QUEUE_UNBOUNDED);
}

static void begin_run(Run *run, ExecutorConfig config, unsigned n_items) {
    *run = (Run){.n_items = n_items};
    for (unsigned i = 0; i < n_items; i++)
        run->items[i] = (Item){.task.run = run_task, .run = run};
    require(executor_new(&config, &run->pool) == 0);
    executor_prestart_core_threads(run->pool);
}

static void check_completions(const Run *run) {
    for (unsigned i = 0; i < run->n_items; i++)
        require(run->items[i].completion_count == 1);
}

/* A shutdown wakes all workers, and would hide a lost wake-up if it came first. */
static void end_run(Run *run) {
    wait_for_completions(run, run->n_items);
    executor_free(run->pool);
    check_completions(run);
}

static void submit_item(Item *item) {
    Executor *pool = item->run->pool;

    item->input = 1;
    int r =
        machine_choose(2) ? executor_execute(pool, run_item, item) : executor_execute_task(pool, &item->task);
    require(r >= 0 || r == -ESHUTDOWN);
    if (r < 0)
        complete_item(item);
}

static void *submit_every_other(void *first) {
    Run *run = ((Item *)first)->run;

    for (ptrdiff_t i = (Item *)first - run->items; i < run->n_items; i += 2)
        submit_item(&run->items[i]);
    return NULL;
}

/* Two threads submit all the items, while this one does `concurrent_action`. */
static void submit_all(Run *run, void (*concurrent_action)(Run *run)) {
    pthread_t threads[2];

    for (unsigned i = 0; i < 2; i++)
        require(pthread_create(&threads[i], NULL, submit_every_other, &run->items[i]) == 0);
    if (concurrent_action)
        concurrent_action(run);
    for (unsigned i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void run_scenario(ExecutorConfig config, unsigned n_items, void (*concurrent_action)(Run *run)) {
    Run run;

    begin_run(&run, config, n_items);
    submit_all(&run, concurrent_action);
    end_run(&run);
}

static void test_streaming(void) {
    run_scenario(make_fixed_config(2), ITEMS, NULL);
}

/* Each item comes just as the workers stop spinning, and some block until the next has started. */
static void test_sleeping(void) {
    unsigned n_workers = 1 + machine_choose(3);
    Run run;

    begin_run(&run, make_fixed_config(n_workers), 4);
    for (unsigned i = 0; i < run.n_items; i++) {
        run.items[i].awaited_count = i > 0 && i < n_workers ? n_workers + 1 : 0;
        submit_item(&run.items[i]);
        if (machine_choose(2))
            wait_for_completions(&run, i + 1);
    }
    end_run(&run);
}

static void test_handing_off(void) {
    run_scenario(make_config(0, 2, 0), 4, NULL);
}

static void test_overflowing(void) {
    ExecutorConfig config = make_config(1, 1 + machine_choose(2), 1 + machine_choose(3));

    config.rejection_policy = machine_choose(2) ? EXECUTOR_POLICY_BLOCK : EXECUTOR_POLICY_DISCARD_OLDEST;
    run_scenario(config, 6, NULL);
}

static void test_retiring(void) {
    ExecutorConfig config = make_config(0, 1 + machine_choose(2), EXECUTOR_QUEUE_UNBOUNDED);

    config.keep_alive_usec = 10;
    run_scenario(config, 4, NULL);
}

static void shut_down(Run *run) {
    wait_for_completions(run, machine_choose(3));
    if (machine_choose(2))
        executor_shutdown(run->pool);
    else
        executor_shutdown_now(run->pool, NULL, NULL);
}

/* The end of the pool publishes what its tasks wrote, before any thread is joined. */
static void test_shutting_down(void) {
    Run run;

    begin_run(&run, make_fixed_config(2), 4);
    submit_all(&run, shut_down);
    require(executor_await_termination(run.pool, EXECUTOR_FOREVER) == 0);
    check_completions(&run);
    end_run(&run);
}

static ExecutorConfig choose_config(void) {
    uint32_t maximum = 1 + machine_choose(2), capacity = machine_choose(4);
    ExecutorConfig config =
        make_config(machine_choose(maximum + 1), maximum, capacity < 3 ? capacity : EXECUTOR_QUEUE_UNBOUNDED);

    config.growth = machine_choose(EXECUTOR_GROWTH_THREADS_FIRST + 1);
    if (machine_choose(4) == 0)
        config.keep_alive_usec = 10;
    return config;
}

static void reconfigure_pool(Run *run) {
    for (unsigned i = 0; i < 3; i++) {
        ExecutorConfig config = choose_config();

        switch (machine_choose(5)) {
        case 0:
            require(executor_configure(run->pool, &config) == 0);
            break;
        case 1:
            executor_renew_workers(run->pool);
            break;
        case 2:
            executor_pause(run->pool);
            break;
        case 3:
            executor_resume(run->pool);
            wait_for_completions(run, i + 1);
            break;
        default:
            if (i == 2)
                executor_shutdown(run->pool);
        }
    }
    executor_resume(run->pool);
}

static void test_reconfiguring(void) {
    run_scenario(choose_config(), 4, reconfigure_pool);
}

static void remove_some(Run *run) {
    for (unsigned i = run->n_items; i-- > 0;)
        if (executor_remove(run->pool, &run->items[i].task))
            complete_item(&run->items[i]);
}

static void test_removing(void) {
    run_scenario(make_fixed_config(1 + machine_choose(2)), 6, remove_some);
}

/* A task that is counted as completed has published what it wrote. */
static void test_counting(void) {
    ExecutorStats stats;
    Run run;

    begin_run(&run, make_fixed_config(1), 2);
    submit_all(&run, NULL);
    do
        executor_get_stats(run.pool, &stats);
    while (stats.completed_task_count < run.n_items);
    check_completions(&run);
    end_run(&run);
}

static void use_future(Item *item) {
    Executor *pool = item->run->pool;
    ExecutorFuture *future;
    void *result;

    item->input = 1;
    require(executor_submit(pool, call_item, item, &future) == 0);
    if (machine_choose(2) && executor_future_cancel(future, machine_choose(2))) {
        complete_item(item);
        executor_purge(pool);
    } else if (machine_choose(2)) {
        require(executor_future_wait(future, EXECUTOR_FOREVER, &result) == 0);
        require(result == item && item->completion_count == 1);
    }
    executor_future_free(future);
}

static void test_futures(void) {
    Run run;

    begin_run(&run, make_fixed_config(1), 3);
    for (unsigned i = 0; i < run.n_items; i++)
        use_future(&run.items[i]);
    end_run(&run);
}

static void *wait_for_future(void *future) {
    require(executor_future_wait(future, EXECUTOR_FOREVER, NULL) == -EINTR);
    return NULL;
}

/* The awaited future is in a paused pool, so only the interrupt ends the wait. */
static void test_interrupting(void) {
    ExecutorFuture *awaited, *waiter;
    Run paused, run;

    begin_run(&paused, make_config(0, 1, 1), 1);
    paused.items[0].input = 1;
    executor_pause(paused.pool);
    require(executor_submit(paused.pool, call_item, &paused.items[0], &awaited) == 0);

    begin_run(&run, make_fixed_config(1), 0);
    require(executor_submit(run.pool, wait_for_future, awaited, &waiter) == 0);
    executor_future_cancel(waiter, true);
    end_run(&run);
    executor_resume(paused.pool);
    end_run(&paused);
    executor_future_free(waiter);
    executor_future_free(awaited);
}

const Scenario scenarios[] = {
    {"streaming", test_streaming},         {"sleeping", test_sleeping},
    {"handing-off", test_handing_off},     {"overflowing", test_overflowing},
    {"retiring", test_retiring},           {"shutting-down", test_shutting_down},
    {"reconfiguring", test_reconfiguring}, {"removing", test_removing},
    {"counting", test_counting},           {"futures", test_futures},
    {"interrupting", test_interrupting},   {},
};
