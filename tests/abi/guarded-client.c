/* Passes libexecutor-client each struct of an earlier header, and indexes the arrays of its replies. The
 * daemon has the executors `default`, `echo`, whose workers return the request, and `full`, under
 * caller-runs. */
#include <executor-client.h>

#include "guard-page.h"

#define ARGV(...) ((char *[]){__VA_ARGS__, NULL})
#define TASK_COUNT 3
#define CALL_COUNT 40

static ExecutorClient *client;

static int connect_client(void **state) {
    return executor_client_new(GUARDED(ExecutorClientOptions, 0), &client) ?: executor_client_connect(client);
}

static int free_client(void **state) {
    client = executor_client_free(client);
    return 0;
}

static void test_tasks(void **state) {
    const ExecutorTaskOptions *options =
        GUARDED(ExecutorTaskOptions, .label = "old", .environment = ARGV("A=b"));
    const ExecutorTaskFilter *filter = GUARDED(ExecutorTaskFilter, .label = "old", .with_output = true);
    char *const *argv = ARGV("/bin/sh", "-c", "printf $A");
    ExecutorCompletion done = executor_blocking(NULL);
    ExecutorReply *reply;

    assert_int_equal(executor_client_submit(client, NULL, argv, options, done), 0);
    assert_int_equal(executor_client_submit_many(client, NULL, &argv, 1, options, done), 0);
    assert_int_equal(executor_client_run(client, NULL, argv, options, done), 0);
    assert_int_equal(executor_client_await_idle(client, NULL, EXECUTOR_CLIENT_FOREVER, done), 0);

    assert_int_equal(executor_client_list_tasks(client, filter, executor_blocking(&reply)), 0);
    assert_int_equal(reply->count, TASK_COUNT);
    for (size_t i = 0; i < TASK_COUNT; i++) {
        assert_int_equal(reply->tasks[i].id, reply->tasks[0].id + i);
        assert_string_equal(reply->tasks[i].label, "old");
        assert_string_equal(reply->tasks[i].argv[2], argv[2]);
        assert_int_equal(reply->tasks[i].output.size, 1);
        assert_memory_equal(reply->tasks[i].output.data, "b", 1);
    }
    executor_reply_free(reply);

    assert_int_equal(executor_client_count_tasks(client, filter, executor_blocking(&reply)), 0);
    assert_int_equal(reply->counts[EXECUTOR_TASK_SUCCEEDED], TASK_COUNT);
    executor_reply_free(reply);
    assert_int_equal(executor_client_get_metrics(client, NULL, executor_blocking(&reply)), 0);
    assert_int_equal(reply->metrics->finished[EXECUTOR_TASK_SUCCEEDED], TASK_COUNT);
    assert_int_equal(reply->metrics->run_time_buckets.count, reply->metrics->bucket_bounds_usec.count + 1);
    executor_reply_free(reply);
    assert_int_equal(executor_client_cancel_tasks(client, filter, done), 0);
    assert_int_equal(executor_client_clean(client, filter, done), 0);
}

static void test_caller_runs(void **state) {
    const ExecutorTaskOptions *options = GUARDED(ExecutorTaskOptions, .environment = ARGV("A=3"));
    ExecutorReply *reply;

    assert_int_equal(executor_client_run(client, "full", ARGV("/bin/sh", "-c", "exit $A"), options,
                                         executor_blocking(&reply)),
                     0);
    assert_true(reply->ran_here);
    assert_int_equal(reply->code, 3);
    executor_reply_free(reply);
}

static void test_executors(void **state) {
    static const char *const names[] = {"default", "echo", "full"};
    ExecutorReply *reply;

    assert_int_equal(executor_client_get_executors(client, executor_blocking(&reply)), 0);
    assert_int_equal(reply->count, 3);
    for (size_t i = 0; i < 3; i++) {
        const ExecutorInfo *info = &reply->executors[i];
        assert_string_equal(info->name, names[i]);
        for (size_t k = 0; k < info->n_settings; k++)
            assert_ptr_equal(executor_info_setting(info, info->settings[k].key), &info->settings[k]);
    }
    assert_string_equal(executor_info_setting(&reply->executors[2], "RejectionPolicy")->text, "caller-runs");
    executor_reply_free(reply);
}

typedef struct CallCounts {
    int requests, answers;
} CallCounts;

static int get_request(ExecutorBytes *ret_request, void *counts) {
    *ret_request = (ExecutorBytes){"x", 1};
    return ((CallCounts *)counts)->requests++ < CALL_COUNT;
}

static int count_answer(const ExecutorReply *reply, void *counts) {
    ((CallCounts *)counts)->answers += reply->error == 0 && reply->bytes.size == 1;
    return 0;
}

static void on_answer(const ExecutorReply *reply, void *counts) {
    count_answer(reply, counts);
}

static void test_calls(void **state) {
    CallCounts counts = {0};
    const ExecutorTaskOptions *options = GUARDED(ExecutorTaskOptions, .priority = 1);
    const ExecutorCallStream *stream =
        GUARDED(ExecutorCallStream, .next = get_request, .answer = count_answer, .userdata = &counts);

    assert_int_equal(executor_client_call_stream(client, "echo", options, stream), 0);
    for (int i = 0; i < CALL_COUNT; i++)
        assert_int_equal(
            executor_client_call_batched(client, "echo", "x", 1, options, executor_async(on_answer, &counts)),
            0);
    assert_int_equal(executor_client_drain(client, 0), 0);
    assert_int_equal(counts.answers, 2 * CALL_COUNT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_tasks),
        cmocka_unit_test(test_caller_runs),
        cmocka_unit_test(test_executors),
        cmocka_unit_test(test_calls),
    };
    return cmocka_run_group_tests(tests, connect_client, free_client);
}
