/* The traces of real Java pools, replayed through each way of submitting. */
#include <stdio.h>
#include <string.h>

#include "pool-support.h"
#include "replay.h"

typedef enum SubmitMethod {
    BY_TASK,
    BY_FUTURE,
    BY_OFFER, /* to a queue of the user's */
} SubmitMethod;

typedef struct Fixture {
    SubmitMethod method;
    Executor *pool;
    bool accepted[ORACLE_MAX_TASKS];
    ExecutorFuture *futures[ORACLE_MAX_TASKS];
    unsigned last_discarded;
} Fixture;

static unsigned get_latch_id(const void *latch) {
    return (const Latch *)latch - latches;
}

static void on_discard(const ExecutorWork *work, void *userdata) {
    ((Fixture *)userdata)->last_discarded = get_latch_id(get_latch(work));
}

static ExecutorConfig convert_settings(const OracleSettings *settings) {
    static const char *const policies[] = {"abort", "caller-runs", "discard", "discard-oldest"};
    ExecutorConfig config = make_config(settings->core, settings->max, settings->capacity);

    config.keep_alive_usec = settings->keep_alive_usec;
    config.allow_core_thread_timeout = settings->core_timeout;
    if (strcmp(settings->growth, "threads-first") == 0)
        config.growth = EXECUTOR_GROWTH_THREADS_FIRST;
    for (unsigned i = 0; i < 4; i++)
        if (strcmp(settings->policy, policies[i]) == 0)
            config.rejection_policy = i;
    return config;
}

static void open_pool(const OracleSettings *settings, void *userdata) {
    ExecutorConfig config = convert_settings(settings);
    Fixture *fixture = userdata;

    reset_latches(NULL);
    config.queue = fixture->method == BY_OFFER ? &latch_queue : NULL;
    config.on_discard = on_discard;
    config.userdata = fixture;
    *fixture = (Fixture){.method = fixture->method, .pool = create_pool_from_config(&config)};
}

static void close_pool(void *userdata) {
    Fixture *fixture = userdata;

    executor_shutdown_now(fixture->pool, NULL, NULL);
    executor_free(fixture->pool);
    for (unsigned id = 0; id < ORACLE_MAX_TASKS; id++)
        executor_future_free(fixture->futures[id]);
}

static void get_state(OracleState *state, void *userdata) {
    static const char *const names[] = {"RUNNING", "SHUTDOWN", "STOP", "TERMINATED"};
    Fixture *fixture = userdata;
    ExecutorStats stats = get_stats(fixture->pool);

    snprintf(state->run_state, sizeof(state->run_state), "%s", names[stats.state]);
    state->pool_size = stats.pool_size;
    state->largest_pool_size = stats.largest_pool_size;
    state->active_count = stats.active_count;
    state->queue_size = stats.queue_size;
    state->completed = stats.completed_task_count;
    for (unsigned id = 0; id < ORACLE_MAX_TASKS; id++)
        if (fixture->accepted[id] && !latches[id].finished)
            oracle_list_add(latches[id].started ? &state->running : &state->queued, id);
}

static int submit_by_method(Fixture *fixture, unsigned id) {
    ExecutorTask *displaced = NULL;

    if (fixture->method == BY_TASK)
        return executor_execute_task(fixture->pool, &latches[id].task);
    if (fixture->method == BY_FUTURE)
        return executor_submit(fixture->pool, call_latch, &latches[id], &fixture->futures[id]);

    int r = executor_offer(fixture->pool, &latches[id].task, &displaced);
    if (r == EXECUTOR_CALLER_RUNS)
        run_latch(&latches[id]);
    fixture->last_discarded = displaced ? get_latch_id(displaced) : id;
    return r;
}

static OracleOutcome submit_task(unsigned id, unsigned *ret_displaced, void *userdata) {
    Fixture *fixture = userdata;
    int r = submit_by_method(fixture, id);

    fixture->accepted[id] = r == EXECUTOR_ACCEPTED || r == EXECUTOR_DISPLACED;
    switch (r) {
    case EXECUTOR_ACCEPTED:
        return ORACLE_ACCEPTED;
    case EXECUTOR_DISPLACED:
        *ret_displaced = fixture->last_discarded;
        fixture->accepted[fixture->last_discarded] = false;
        return ORACLE_DISPLACED;
    case EXECUTOR_DISCARDED:
        assert_int_equal(fixture->last_discarded, id);
        return ORACLE_DISCARDED;
    case EXECUTOR_CALLER_RUNS:
        assert_int_equal(latches[id].finished, 1);
        return ORACLE_CALLER_RAN;
    case -EAGAIN:
        return ORACLE_REJECTED;
    default:
        assert_int_equal(r, -ESHUTDOWN);
        return ORACLE_SHUT_DOWN;
    }
}

static void finish_task(unsigned id, void *userdata) {
    latch_open(&latches[id]);
}

static bool cancel_task(unsigned id, void *userdata) {
    Fixture *fixture = userdata;

    fixture->accepted[id] = false;
    if (fixture->method == BY_FUTURE)
        return executor_future_cancel(fixture->futures[id], false) == 1 && executor_purge(fixture->pool) == 1;
    return executor_remove(fixture->pool, &latches[id].task) == 1;
}

static bool configure_pool(const OracleSettings *settings, void *userdata) {
    ExecutorConfig config = convert_settings(settings);

    return executor_configure(((Fixture *)userdata)->pool, &config) == 0;
}

static unsigned prestart_workers(void *userdata) {
    return executor_prestart_core_threads(((Fixture *)userdata)->pool);
}

static void shut_down(void *userdata) {
    executor_shutdown(((Fixture *)userdata)->pool);
}

static void add_to_list(const ExecutorWork *work, void *list) {
    oracle_list_add(list, get_latch_id(get_latch(work)));
}

static void shut_down_now(OracleList *drained, void *userdata) {
    Fixture *fixture = userdata;

    executor_shutdown_now(fixture->pool, add_to_list, drained);
    for (size_t i = 0; i < drained->n; i++)
        fixture->accepted[drained->ids[i]] = false;
}

static void replay_with_method(SubmitMethod method) {
    static const OraclePool pool = {open_pool,   close_pool,   get_state,      submit_task,
                                    finish_task, cancel_task,  configure_pool, prestart_workers,
                                    shut_down,   shut_down_now};
    Fixture fixture = {.method = method};
    int n = oracle_replay(&pool, &fixture);

    assert_true(n > 0);
    print_message("%d scenarios match\n", n);
}

static void test_tasks(void **state) {
    replay_with_method(BY_TASK);
}

static void test_futures(void **state) {
    replay_with_method(BY_FUTURE);
}

static void test_offers_to_own_queue(void **state) {
    replay_with_method(BY_OFFER);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_tasks),
        cmocka_unit_test(test_futures),
        cmocka_unit_test(test_offers_to_own_queue),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
