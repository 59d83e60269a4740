/*
 * Threads submit in every way, remove, cancel, reconfigure and shut down at random. Each piece of work must
 * then have run or been dropped exactly once, and none may be left waiting while the pool still runs.
 *
 * EXECUTOR_STRESS_ROUNDS sets the number of rounds. A round's number is its seed.
 */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "pool-support.h"

#define N_SUBMITTERS 3
#define N_ITEMS 2500
#define MAX_WORKERS 5
#define BATCH 8

typedef struct Item {
    Latch latch; /* only for its task, and its position in latch_queue */
    struct Round *round;
    struct Item *child;
    unsigned completion_count; /* not atomic, so that ThreadSanitizer checks how the pool publishes work */
} Item;

typedef struct Round {
    Executor *pool;
    bool own_queue;
    unsigned seed;
    Item items[N_SUBMITTERS][N_ITEMS];
    _Atomic unsigned n_completions, n_submitters, n_done, n_running, n_workers, n_terminations, n_errors;
} Round;

static unsigned get_random(unsigned *seed, unsigned n) {
    return rand_r(seed) / 7 % n;
}

static void complete_item(Item *item) {
    item->completion_count++;
    atomic_fetch_add_explicit(&item->round->n_completions, 1, memory_order_relaxed);
}

static void drop_item(Item *item) {
    for (; item; item = item->child)
        complete_item(item);
}

static void drop_work(const ExecutorWork *work, void *userdata) {
    drop_item((Item *)get_latch(work));
}

static void run_item(void *arg) {
    Item *item = arg;
    Round *round = item->round;
    unsigned on_worker = executor_worker_data() != NULL;
    static _Thread_local unsigned depth;
    unsigned weight = on_worker && depth++ == 0;

    if (atomic_fetch_add_explicit(&round->n_running, weight, memory_order_relaxed) + weight > MAX_WORKERS)
        round->n_errors++;
    if (item->child && executor_execute_task(round->pool, &item->child->latch.task) < 0)
        drop_item(item->child);
    if ((item - round->items[0]) % 512 == 0)
        sched_yield();
    atomic_fetch_sub_explicit(&round->n_running, weight, memory_order_relaxed);
    depth -= on_worker;
    complete_item(item);
}

static void run_task(ExecutorTask *task) {
    run_item(task);
}

static void *run_future(void *item) {
    run_item(item);
    return item;
}

static void submit_future(Round *round, Item *item, unsigned *seed) {
    ExecutorFuture *future;
    void *result = item;

    if (executor_submit(round->pool, run_future, item, &future) < 0) {
        drop_item(item);
        return;
    }
    if (get_random(seed, 2) && executor_future_cancel(future, get_random(seed, 2)))
        drop_item(item);
    if (get_random(seed, 16) == 0)
        executor_future_wait(future, 100, &result);
    round->n_errors += result != item;
    executor_future_free(future);
}

static void offer_item(Round *round, Item *item) {
    ExecutorTask *displaced;
    int r = executor_offer(round->pool, &item->latch.task, &displaced);

    if (r == EXECUTOR_DISPLACED)
        drop_item((Item *)displaced);
    else if (r != EXECUTOR_ACCEPTED)
        drop_item(item);
}

static void submit_batch(Round *round, Item *items) {
    void *args[BATCH];

    for (unsigned i = 0; i < BATCH; i++)
        args[i] = &items[i];
    ssize_t n = executor_execute_many(round->pool, run_item, args, BATCH);
    for (ssize_t i = n < 0 ? 0 : n; i < BATCH; i++)
        drop_item(&items[i]);
}

/* Returns how many items it has used. */
static unsigned submit_some(Round *round, Item *item, unsigned method, unsigned *seed) {
    Executor *pool = round->pool;
    int r = 0;

    switch (method) {
    case 0:
        offer_item(round, item);
        return 1;
    case 1:
        r = executor_reserve(pool) < 0 ? -1 : executor_publish(pool, &item->latch.task, 0);
        break;
    case 2:
        r = executor_execute_task(pool, &item->latch.task);
        if (r >= 0 && get_random(seed, 4) == 0 && executor_remove(pool, &item->latch.task))
            r = -1;
        break;
    case 3:
        item->child = item + 1;
        if (executor_execute_task(pool, &item->latch.task) < 0)
            drop_item(item);
        return 2;
    case 4:
        submit_future(round, item, seed);
        return 1;
    case 5:
        submit_batch(round, item);
        return BATCH;
    default:
        r = executor_execute(pool, run_item, item);
    }
    if (r < 0)
        drop_item(item);
    return 1;
}

static void *run_submitter(void *arg) {
    Round *round = arg;
    unsigned index = round->n_submitters++, seed = round->seed * N_SUBMITTERS + index, method = 0;
    Item *items = round->items[index];

    for (unsigned i = 0; i < N_ITEMS;) {
        if (get_random(&seed, 32) == 0)
            method = get_random(&seed, round->own_queue ? 4 : 9);
        i += submit_some(round, &items[i], i + BATCH > N_ITEMS ? 2 : method, &seed);
    }
    round->n_done++;
    return NULL;
}

static ExecutorConfig make_random_config(unsigned *seed) {
    static const uint32_t capacities[] = {0, 1, 7, 1500, EXECUTOR_QUEUE_UNBOUNDED, EXECUTOR_QUEUE_UNBOUNDED};
    static const uint64_t keep_alives[] = {0, 1, 200, EXECUTOR_FOREVER, EXECUTOR_FOREVER};
    uint32_t max = 1 + get_random(seed, MAX_WORKERS), core = get_random(seed, max + 1);
    ExecutorConfig config = make_config(core, max, capacities[get_random(seed, 6)]);

    config.keep_alive_usec = keep_alives[get_random(seed, 5)];
    config.allow_core_thread_timeout = config.keep_alive_usec > 0 && get_random(seed, 2);
    config.growth = get_random(seed, 3);
    config.rejection_policy = get_random(seed, 5);
    return config;
}

static void run_random_operation(Round *round, unsigned *seed) {
    ExecutorConfig config = make_random_config(seed);
    Executor *pool = round->pool;

    switch (get_random(seed, 8)) {
    case 0:
        executor_pause(pool);
        sched_yield();
        executor_resume(pool);
        break;
    case 1:
        executor_renew_workers(pool);
        break;
    case 2:
        executor_prestart_core_threads(pool);
        break;
    case 3:
        executor_purge(pool);
        break;
    case 4:
        round->n_errors += get_stats(pool).pool_size > MAX_WORKERS;
        break;
    default:
        round->n_errors += executor_configure(pool, &config) != 0;
    }
}

static void *on_worker_start(void *round) {
    ((Round *)round)->n_workers++;
    return round;
}

static void on_worker_exit(void *data, void *round) {
    ((Round *)round)->n_workers--;
}

static void on_terminated(void *arg) {
    Round *round = arg;

    round->n_errors += round->n_workers;
    round->n_terminations++;
}

static void init_round(Round *round, unsigned *seed) {
    ExecutorConfig config = make_random_config(seed);

    round->own_queue = get_random(seed, 6) == 0;
    config.queue = round->own_queue ? &latch_queue : NULL;
    config.on_discard = drop_work;
    config.on_worker_start = on_worker_start;
    config.on_worker_exit = on_worker_exit;
    config.on_terminated = on_terminated;
    config.userdata = round;
    for (unsigned s = 0; s < N_SUBMITTERS; s++)
        for (unsigned i = 0; i < N_ITEMS; i++)
            round->items[s][i] = (Item){.latch.task.run = run_task, .round = round};
    round->pool = create_pool_from_config(&config);
}

static void run_round(Round *round) {
    unsigned seed = round->seed, total = N_SUBMITTERS * N_ITEMS;
    pthread_t threads[N_SUBMITTERS];

    init_round(round, &seed);
    /* A control operation also wakes a worker for a missed task, so some rounds have none. */
    bool has_random_operations = get_random(&seed, 3) > 0;
    unsigned end_at = get_random(&seed, 3) == 0 ? get_random(&seed, total) : total;

    for (unsigned i = 0; i < N_SUBMITTERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_submitter, round), 0);
    for (uint64_t waited = 0; round->n_completions < end_at;
         sleep_or_time_out(&waited, "all completions", __FILE__, __LINE__))
        if (has_random_operations && round->n_done < N_SUBMITTERS)
            run_random_operation(round, &seed);

    if (get_random(&seed, 2))
        executor_shutdown(round->pool);
    else
        executor_shutdown_now(round->pool, NULL, NULL);
    WAIT_UNTIL(round->n_done == N_SUBMITTERS);
    for (unsigned i = 0; i < N_SUBMITTERS; i++)
        pthread_join(threads[i], NULL);

    assert_int_equal(executor_await_termination(round->pool, TIMEOUT_USEC), 0);
    ExecutorStats stats = get_stats(round->pool);
    assert_int_equal(stats.task_count, stats.completed_task_count);
    assert_true(stats.pool_size == 0 && stats.active_count == 0 && stats.queue_size == 0);
    executor_free(round->pool);
}

static void test_every_task_completes_once(void **state) {
    unsigned long n_rounds = strtoul(getenv("EXECUTOR_STRESS_ROUNDS") ?: "150", NULL, 10);

    for (unsigned seed = 1; seed <= n_rounds; seed++) {
        Round *round = calloc(1, sizeof(*round));

        assert_non_null(round);
        round->seed = seed;
        run_round(round);
        for (unsigned s = 0; s < N_SUBMITTERS; s++)
            for (unsigned i = 0; i < N_ITEMS; i++)
                if (round->items[s][i].completion_count != 1)
                    fail_msg("round %u: item %u completed %u times", seed, i,
                             round->items[s][i].completion_count);
        assert_int_equal(round->n_errors, 0);
        assert_int_equal(round->n_terminations, 1);
        free(round);
    }
}

static void *return_argument(void *arg) {
    return arg;
}

/* Each task arrives about when the worker stops spinning, falls asleep or retires. */
static void test_no_wake_up_is_lost(void **state) {
    for (unsigned variant = 0; variant < 4; variant++) {
        ExecutorConfig config = make_config(0, 1 + variant % 2, EXECUTOR_QUEUE_UNBOUNDED);
        unsigned seed = variant;

        config.keep_alive_usec = variant < 2 ? EXECUTOR_FOREVER : 0;
        config.growth = EXECUTOR_GROWTH_AUTO;
        Executor *pool = create_pool_from_config(&config);
        for (unsigned i = 0; i < 1500; i++) {
            ExecutorFuture *future;

            for (volatile unsigned n = get_random(&seed, 1 << i % 18); n > 0; n--)
                ;
            assert_int_equal(executor_submit(pool, return_argument, NULL, &future), 0);
            assert_int_equal(executor_future_wait(future, TIMEOUT_USEC, NULL), 0);
            executor_future_free(future);
        }
        finish_pool(pool);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_every_task_completes_once),
        POOL_TEST(test_no_wake_up_is_lost),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
