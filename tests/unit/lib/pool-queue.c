/* The built-in queue with backlogs that span many segments, and its promises about waking workers. */
#include <stdlib.h>
#include <sys/resource.h>

#include "pool-support.h"

#define N_ITEMS 5000

typedef struct Item {
    ExecutorTask task;
    ExecutorFuture *future;
    bool is_task, withdrawn;
} Item;

static Item items[N_ITEMS];
static Item *journal[N_ITEMS];
static _Atomic unsigned n_journal;

static void record_item(void *item) {
    journal[n_journal++] = item;
}

static void record_task(ExecutorTask *task) {
    record_item(task);
}

static void *record_future(void *item) {
    record_item(item);
    return NULL;
}

static void record_work(const ExecutorWork *work, void *arg) {
    record_item(work->task ?: work->arg);
}

/* In long runs of one kind, because tasks that find no segment free wait outside the ring. */
static void fill_queue(Executor *pool) {
    for (unsigned i = 0, kind = 0; i < N_ITEMS; i++) {
        Item *item = &items[i];

        if (random() % (kind == 0 ? 3000 : 100) == 0)
            kind = random() % 3;
        *item = (Item){.task.run = record_task, .is_task = kind == 0};
        assert_int_equal(kind == 0   ? executor_execute_task(pool, &item->task)
                         : kind == 1 ? executor_execute(pool, record_item, item)
                                     : executor_submit(pool, record_future, item, &item->future),
                         0);
    }
}

static unsigned withdraw_some(Executor *pool) {
    unsigned n_removed = 0, n_cancelled = 0;

    for (unsigned i = 0; i < 200; i++) {
        Item *item = &items[i == 0 ? 0 : i == 1 ? N_ITEMS - 1 : random() % N_ITEMS];

        if (item->is_task) {
            assert_int_equal(executor_remove(pool, &item->task), !item->withdrawn);
            n_removed += !item->withdrawn;
        } else if (item->future)
            n_cancelled += executor_future_cancel(item->future, false);
        item->withdrawn = item->is_task || item->future;
    }
    assert_int_equal(executor_purge(pool), n_cancelled);
    return n_removed + n_cancelled;
}

static void assert_journal_in_order(void) {
    unsigned n = 0;

    for (unsigned i = 0; i < N_ITEMS; i++) {
        if (!items[i].withdrawn)
            assert_ptr_equal(journal[n++], &items[i]);
        executor_future_free(items[i].future);
    }
    assert_int_equal(n_journal, n);
    n_journal = 0;
}

static void test_order_survives_removal(void **state) {
    for (unsigned seed = 1; seed <= 12; seed++) {
        Executor *pool = create_pool(1, 1, EXECUTOR_QUEUE_UNBOUNDED);

        srandom(seed);
        reset_latches(NULL);
        submit_latches(pool, 0, 0);
        fill_queue(pool);
        unsigned n_left = N_ITEMS - withdraw_some(pool);
        assert_int_equal(get_stats(pool).queue_size, n_left);
        assert_int_equal(get_stats(pool).task_count, n_left + 1);

        if (seed % 3 == 0)
            executor_shutdown_now(pool, record_work, NULL);
        finish_pool(pool);
        assert_journal_in_order();
    }
}

static void test_order_while_streaming(void **state) {
    Executor *pool = create_pool(1, 1, EXECUTOR_QUEUE_UNBOUNDED);

    for (unsigned round = 1; round <= 10; round++) {
        fill_queue(pool);
        WAIT_UNTIL(get_stats(pool).completed_task_count == round * N_ITEMS);
        assert_journal_in_order();
    }
    finish_pool(pool);
}

static void test_capacity_is_exact(void **state) {
    static const uint32_t capacities[] = {1, 1023, 1024, 1025, 3000};

    for (unsigned c = 0; c < 5; c++) {
        Executor *pool = create_pool(1, 1, capacities[c]);
        unsigned n = 0;

        reset_latches(NULL);
        submit_latches(pool, 0, 0);
        while (executor_execute(pool, record_item, NULL) == 0)
            n++;
        assert_int_equal(n, capacities[c]);
        finish_pool(pool);
        assert_int_equal(atomic_exchange(&n_journal, 0), n);
    }
}

static void do_nothing(void *arg) {
}

static void *return_null(void *arg) {
    return NULL;
}

/* After a burst, most workers are asleep and one has been taking everything. */
static void test_blocked_tasks_delay_no_others(void **state) {
    Executor *pool = create_pool(6, 6, EXECUTOR_QUEUE_UNBOUNDED);

    for (unsigned round = 0; round < 100; round++) {
        reset_latches(NULL);
        for (unsigned i = 0; i < 6; i++) {
            for (unsigned n = random() % (1 << round % 13); n > 0; n--)
                assert_int_equal(executor_execute(pool, do_nothing, NULL), 0);
            submit_latches(pool, i, i);
        }
        for (unsigned i = 0; i < 6; i++)
            WAIT_UNTIL(latches[i].started);
        open_all_latches();
        for (unsigned i = 0; i < 6; i++)
            WAIT_UNTIL(latches[i].finished);
        WAIT_UNTIL(get_stats(pool).active_count == 0);
    }
    finish_pool(pool);
}

/* The worker that has just run a task is still spinning, so the submitter wakes nobody: that worker must. */
static void test_spinner_requests_a_poller(void **state) {
    Executor *pool = create_pool(2, 2, EXECUTOR_QUEUE_UNBOUNDED);
    void *pair[] = {&latches[0], &latches[1]};

    for (unsigned round = 0; round < 300; round++) {
        reset_latches(NULL);
        for (unsigned i = 0; i < 10; i++) {
            ExecutorFuture *future;

            assert_int_equal(executor_submit(pool, return_null, NULL, &future), 0);
            assert_int_equal(executor_future_wait(future, TIMEOUT_USEC, NULL), 0);
            executor_future_free(future);
        }
        assert_int_equal(executor_execute_many(pool, run_latch, pair, 2), 2);
        WAIT_UNTIL(latches[0].started && latches[1].started);
        open_all_latches();
        WAIT_UNTIL(get_stats(pool).active_count == 0);
    }
    finish_pool(pool);
}

static long count_worker_context_switches(void) {
    struct rusage process, thread;

    getrusage(RUSAGE_SELF, &process);
    getrusage(RUSAGE_THREAD, &thread);
    return process.ru_nvcsw + process.ru_nivcsw - thread.ru_nvcsw - thread.ru_nivcsw;
}

static bool has_no_wakeups(Executor *pool) {
    long before = count_worker_context_switches();

    return executor_await_termination(pool, 20000) == -ETIMEDOUT && count_worker_context_switches() == before;
}

static void test_idle_pool_stops_waking(void **state) {
    Executor *pool = create_pool(4, 4, EXECUTOR_QUEUE_UNBOUNDED);

    for (unsigned i = 0; i < 100000; i++)
        assert_int_equal(executor_execute(pool, do_nothing, NULL), 0);
    WAIT_UNTIL(get_stats(pool).active_count == 0 && get_stats(pool).completed_task_count == 100000);
    for (unsigned tries = 0; !has_no_wakeups(pool); tries++)
        assert_in_range(tries, 0, 200);
    finish_pool(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(test_order_survives_removal),    POOL_TEST(test_order_while_streaming),
        POOL_TEST(test_capacity_is_exact),         POOL_TEST(test_blocked_tasks_delay_no_others),
        POOL_TEST(test_spinner_requests_a_poller), POOL_TEST(test_idle_pool_stops_waking),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
