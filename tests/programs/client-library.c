/* libexecutor-client against a real daemon: the calls that executorctl does not use.
 * test_client.py runs it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <executor-client.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

#include "basic/cleanup.h"

DEFINE_CLEANUP(ExecutorReply *, executor_reply_free)
#define _cleanup_reply_ _cleanup_(executor_reply_freep)
#define STRV(...) ((char *[]){__VA_ARGS__, NULL})
#define BLOCKING executor_blocking(NULL)
#define FOREVER EXECUTOR_CLIENT_FOREVER
#define CALL_COUNT 500
#define CALLS_ABOVE_BROKER_LIMIT 130

#define assert_success(call)                                                                                 \
    do {                                                                                                     \
        if ((call) < 0)                                                                                      \
            fail_msg("%s", executor_client_error(client));                                                   \
    } while (0)

static ExecutorClient *client;

static int connect_client(void **state) {
    return executor_client_new(NULL, &client) ?: executor_client_connect(client);
}

static int free_client(void **state) {
    client = executor_client_free(client);
    return 0;
}

static uint64_t submit_task(const char *executor, char **argv, const ExecutorTaskOptions *options) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    assert_success(executor_client_submit(client, executor, argv, options, executor_blocking(&reply)));
    return reply ? reply->id : 0;
}

static void assert_bytes(ExecutorBytes bytes, const char *text) {
    assert_non_null(bytes.data);
    assert_int_equal(bytes.size, strlen(text));
    assert_memory_equal(bytes.data, text, bytes.size);
}

static void on_reply_count_success(const ExecutorReply *reply, void *counter) {
    *(int *)counter += reply->error == 0 && reply->code == 0;
}

static void on_reply_count_cancelled(const ExecutorReply *reply, void *counter) {
    *(int *)counter += reply->error == 0 && reply->state == EXECUTOR_TASK_CANCELLED;
}

static void on_reply_save_error(const ExecutorReply *reply, void *error) {
    *(int *)error = reply->error;
}

static void test_errors_have_errno_and_message(void **state) {
    assert_int_equal(executor_client_pause(client, "absent", BLOCKING), -ENXIO);
    assert_non_null(strstr(executor_client_error(client), "absent"));
    assert_int_equal(executor_client_cancel(client, 999999, BLOCKING), -ESRCH);
    assert_int_equal(executor_client_create(client, "default", NULL, BLOCKING), -EEXIST);
    assert_int_equal(executor_client_pause(client, "a/b", BLOCKING), -EINVAL);
    assert_int_equal(executor_client_configure(client, NULL, STRV("CorePoolSize"), BLOCKING), -EINVAL);
    assert_int_equal(executor_client_submit(client, NULL, NULL, NULL, BLOCKING), -EINVAL);

    ExecutorTaskOptions options = {.label = "caf\xe9"};
    assert_int_equal(executor_client_submit(client, NULL, STRV("true"), &options, BLOCKING), -EINVAL);
    assert_string_equal(executor_client_error(client), "The label 'caf\\xe9' is not UTF-8.");

    size_t size = 40U << 20;
    _cleanup_free_ char *huge = calloc(1, size);
    assert_int_equal(executor_client_call(client, NULL, huge, size, NULL, BLOCKING), -ENOBUFS);
    assert_success(executor_client_get_service(client, BLOCKING));
}

static void test_calls_above_broker_limit_are_queued(void **state) {
    assert_success(executor_client_create(client, "held", NULL, BLOCKING));
    assert_success(executor_client_pause(client, "held", BLOCKING));
    uint64_t id = submit_task("held", STRV("true"), NULL);

    int succeeded = 0;
    for (int i = 0; i < CALL_COUNT; i++)
        assert_success(
            executor_client_wait(client, id, FOREVER, executor_async(on_reply_count_success, &succeeded)));
    assert_int_equal(executor_client_in_flight(client), CALL_COUNT);

    assert_success(executor_client_resume(client, "held", BLOCKING));
    assert_success(executor_client_drain(client, 0));
    assert_int_equal(succeeded, CALL_COUNT);
}

static void test_cancel_bypasses_queued_waits(void **state) {
    assert_success(executor_client_create(client, "stuck", STRV("CorePoolSize=1"), BLOCKING));
    uint64_t id = submit_task("stuck", STRV("sleep", "600"), NULL);

    int succeeded = 0, cancelled = 0, error = 1;
    for (int i = 0; i < CALLS_ABOVE_BROKER_LIMIT; i++) {
        assert_success(
            executor_client_wait(client, id, FOREVER, executor_async(on_reply_count_cancelled, &cancelled)));
        assert_success(executor_client_run(client, "stuck", STRV("true"), NULL,
                                           executor_async(on_reply_count_success, &succeeded)));
    }
    assert_success(executor_client_shutdown(client, "stuck", executor_async(on_reply_save_error, &error)));
    assert_success(executor_client_cancel(client, id, BLOCKING));
    assert_success(executor_client_drain(client, 0));
    assert_int_equal(cancelled, CALLS_ABOVE_BROKER_LIMIT);
    assert_int_equal(succeeded, CALLS_ABOVE_BROKER_LIMIT); /* Shutdown was sent after every Run */
    assert_int_equal(error, 0);
}

static void test_batch_stops_at_first_rejection(void **state) {
    assert_success(
        executor_client_create(client, "batch", STRV("CorePoolSize=1", "QueueCapacity=2"), BLOCKING));
    char *const *sleep = STRV("sleep", "600");
    char *const *const argvs[] = {sleep, sleep, sleep, sleep, sleep};
    _cleanup_reply_ ExecutorReply *batch = NULL, *dropped = NULL, *ended = NULL;
    assert_success(executor_client_submit_many(client, "batch", argvs, 5, NULL, executor_blocking(&batch)));
    assert_int_equal(batch->count, 3);
    assert_int_equal(batch->refusal, -EAGAIN);

    assert_success(executor_client_shutdown_now(client, "batch", executor_blocking(&dropped)));
    assert_in_range(dropped->count, 2, 3);
    assert_int_equal(dropped->ids[dropped->count - 1], batch->ids[2]);
    assert_success(executor_client_await_termination(client, "batch", FOREVER, executor_blocking(&ended)));
    assert_true(ended->reached);
    assert_int_equal(executor_client_submit(client, "batch", sleep, NULL, BLOCKING), -ESHUTDOWN);
}

static void test_list_by_finish_order_includes_output(void **state) {
    assert_success(
        executor_client_create(client, "cursor", STRV("CorePoolSize=1", "HistoryLimit=1"), BLOCKING));
    assert_success(executor_client_retain_history(client, "cursor", "kept", BLOCKING));
    assert_success(executor_client_pause(client, "cursor", BLOCKING));
    uint64_t late =
        submit_task("cursor", STRV("true"), &(ExecutorTaskOptions){.label = "kept", .priority = -1});
    uint64_t early =
        submit_task("cursor", STRV("sh", "-c", "cat; echo no >&2"),
                    &(ExecutorTaskOptions){.label = "kept", .input = {"yes", 3}, .separate_stderr = true});
    assert_success(executor_client_resume(client, "cursor", BLOCKING));
    assert_success(executor_client_await_idle(client, "cursor", FOREVER, BLOCKING));

    ExecutorTaskFilter filter = {.label = "kept", .by_finish = true, .with_output = true, .limit = 1};
    _cleanup_reply_ ExecutorReply *first = NULL, *second = NULL, *metrics = NULL;
    assert_success(executor_client_list_tasks(client, &filter, executor_blocking(&first)));
    assert_int_equal(first->tasks->id, early);
    assert_string_equal(first->tasks->argv[2], "cat; echo no >&2");
    assert_null(first->tasks->argv[3]);
    assert_bytes(first->tasks->output, "yes");
    assert_bytes(first->tasks->error_output, "no\n");

    filter.finished_after = first->tasks->finish_sequence;
    assert_success(executor_client_list_tasks(client, &filter, executor_blocking(&second)));
    assert_int_equal(second->tasks->id, late);
    assert_bytes(second->tasks->output, "");

    assert_success(executor_client_get_metrics(client, "cursor", executor_blocking(&metrics)));
    assert_int_equal(metrics->metrics->finished[EXECUTOR_TASK_SUCCEEDED], 2);
    assert_int_equal(metrics->metrics->run_time_buckets.count,
                     metrics->metrics->bucket_bounds_usec.count + 1);
}

static void on_finished_describe_task(uint64_t id, const char *executor, ExecutorTaskState state, int code,
                                      void *description) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    assert_success(executor_client_get_task(client, id, executor_blocking(&reply)));
    snprintf(description, 64, "%s %s %d %s", executor, executor_task_state_name(state), code,
             reply->tasks->label);
}

static void test_subscriber_callback_may_block(void **state) {
    char description[64] = "";
    assert_success(executor_client_subscribe(client, on_finished_describe_task, description, BLOCKING));
    uint64_t id = submit_task(NULL, STRV("false"), &(ExecutorTaskOptions){.label = "watched"});
    assert_success(executor_client_wait(client, id, FOREVER, BLOCKING));
    assert_success(executor_client_get_service(client, BLOCKING));
    assert_string_equal(description, "default failed 1 watched");
    assert_success(executor_client_unsubscribe(client, BLOCKING));
}

static void on_admitted_save_id(uint64_t id, void *admitted) {
    *(uint64_t *)admitted = id;
}

static void test_run_reports_id_on_admission(void **state) {
    uint64_t admitted = 0;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    ExecutorTaskOptions options = {.on_admitted = on_admitted_save_id, .userdata = &admitted};
    assert_success(executor_client_run(client, NULL, STRV("false"), &options, executor_blocking(&reply)));
    assert_int_equal(reply->id, admitted);
    assert_int_equal(reply->state, EXECUTOR_TASK_FAILED);
    assert_false(reply->ran_here);
}

static void on_echo_reply(const ExecutorReply *reply, void *request) {
    assert_int_equal(reply->error, 0);
    assert_bytes(reply->bytes, request);
    *(char *)request = '\0';
}

static void test_replies_match_their_calls(void **state) {
    static char requests[CALL_COUNT][16];
    assert_success(
        executor_client_create(client, "echo", STRV("WorkerCommand=cat", "WorkerProtocol=lines"), BLOCKING));
    for (int i = 0; i < CALL_COUNT; i++) {
        int size = snprintf(requests[i], sizeof(requests[i]), "%d", i);
        assert_success(executor_client_call(client, "echo", requests[i], (size_t)size, NULL,
                                            executor_async(on_echo_reply, requests[i])));
    }
    assert_success(executor_client_drain(client, 0));
    for (int i = 0; i < CALL_COUNT; i++)
        assert_string_equal(requests[i], "");
}

static void create_echo_executor(const char *name) {
    assert_success(
        executor_client_create(client, name, STRV("WorkerCommand=cat", "WorkerProtocol=lines"), BLOCKING));
}

typedef struct ExpectedReply {
    char text[16];
    int error, reply_count;
    bool should_drain;
} ExpectedReply;

static void on_batched_reply(const ExecutorReply *reply, void *userdata) {
    ExpectedReply *expected = userdata;
    if (expected->should_drain)
        assert_success(executor_client_drain(client, 0));
    expected->reply_count++;
    assert_int_equal(reply->error, expected->error);
    if (reply->error == 0)
        assert_bytes(reply->bytes, expected->text);
    else
        assert_true(strlen(reply->message) > 0);
}

static void call_batched(const char *executor, const ExecutorTaskOptions *options, ExpectedReply *expected) {
    assert_success(executor_client_call_batched(client, executor, expected->text, strlen(expected->text),
                                                options, executor_async(on_batched_reply, expected)));
}

static void test_batched_calls_complete_individually(void **state) {
    static ExpectedReply calls[CALL_COUNT];
    create_echo_executor("batched");
    for (int i = 0; i < CALL_COUNT; i++) {
        bool is_misrouted = i % 50 > 45, is_invalid = i % 7 == 0;
        snprintf(calls[i].text, sizeof(calls[i].text), is_invalid ? "%d\n" : "%d", i);
        calls[i].error = is_misrouted ? -ENXIO : is_invalid ? -EINVAL : 0;
        calls[i].should_drain = i == CALL_COUNT - 20;
        call_batched(is_misrouted ? "absent" : "batched", &(ExecutorTaskOptions){.priority = -(i / 30)},
                     &calls[i]);
        assert_success(executor_client_drain(client, 100));
    }
    assert_success(executor_client_drain(client, 0));
    for (int i = 0; i < CALL_COUNT; i++)
        assert_int_equal(calls[i].reply_count, 1);
}

static void test_operations_are_ordered_after_batched_calls(void **state) {
    ExpectedReply expected = {"text"};
    create_echo_executor("ordered");
    for (int i = 0; i < 20; i++)
        call_batched("ordered", NULL, &expected);
    assert_success(executor_client_shutdown(client, "ordered", BLOCKING));
    assert_success(executor_client_await_idle(client, "ordered", FOREVER, BLOCKING));
    assert_int_equal(expected.reply_count, 20);
}

static void test_disconnect_fails_batched_calls(void **state) {
    ExpectedReply sent = {.error = -ECONNRESET};
    int last_error = 0;
    create_echo_executor("paused");
    assert_success(executor_client_pause(client, "paused", BLOCKING));
    for (int i = 0; i < 20; i++)
        call_batched("paused", NULL, &sent);
    assert_success(executor_client_process(client));
    assert_success(executor_client_call_batched(client, "paused", "", 0, NULL,
                                                executor_async(on_reply_save_error, &last_error)));
    bool was_buffered = executor_client_get_timeout(client) == 0;
    assert_int_equal(executor_client_in_flight(client), 21);

    assert_success(executor_client_reconnect(client, 0));
    assert_int_equal(sent.reply_count, 20);
    assert_int_equal(last_error, was_buffered ? -ENOTCONN : -ECONNRESET);

    /* executor_client_free() drops these calls without running their callbacks. */
    for (int i = 0; i < 100; i++)
        assert_success(executor_client_call_batched(client, "paused", "", 0, NULL,
                                                    executor_async(on_reply_save_error, NULL)));
}

static void test_settings_round_trip_as_text(void **state) {
    assert_success(
        executor_client_create(client, "a.b", STRV("keepalivetime=90", "Launcher=env 'A=1 2'"), BLOCKING));
    _cleanup_reply_ ExecutorReply *info = NULL, *single_setting = NULL, *names = NULL;
    assert_success(executor_client_get_executor(client, "a.b", executor_blocking(&info)));
    const ExecutorSetting *setting = executor_info_setting(info->executors, "KeepAliveTime");
    assert_string_equal(setting->text, "1min 30s");
    assert_string_equal(setting->origin, "runtime");
    assert_int_equal(setting->number, 90000000);

    assert_success(
        executor_client_get_setting(client, "a.b", "Launcher", executor_blocking(&single_setting)));
    assert_string_equal(single_setting->setting->words[1], "A=1 2");
    assert_success(executor_client_list_executors(client, executor_blocking(&names)));
    assert_string_equal(names->names[0], "a.b");
    assert_null(names->names[names->count]);
}

static void test_reconnect_fails_calls_in_flight(void **state) {
    uint64_t id = submit_task(NULL, STRV("true"), &(ExecutorTaskOptions){.delay_usec = 3600000000});
    int error = 0;
    assert_success(executor_client_wait(client, id, FOREVER, executor_async(on_reply_save_error, &error)));
    assert_success(executor_client_reconnect(client, 0));
    assert_int_equal(error, -ECONNRESET);
    assert_success(executor_client_cancel(client, id, BLOCKING));

    /* executor_client_free() drops this call. An unconnected client returns -ENOTCONN. */
    assert_success(executor_client_wait(client, id, FOREVER, executor_async(on_reply_save_error, NULL)));
    executor_client_free(client);
    assert_int_equal(executor_client_new(NULL, &client), 0);
    assert_int_equal(executor_client_reload(client, BLOCKING), -ENOTCONN);
}

static void on_alarm(int number) {
}

/* SIGALRM every 200 microseconds interrupts system calls, as a sampling profiler does. */
static void test_eintr_does_not_fail_connect(void **state) {
    const struct timeval interval = {.tv_usec = 200};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
    int r = 0;
    for (int i = 0; r == 0 && i < 20; i++)
        r = executor_client_connect(client) ?: executor_client_get_service(client, BLOCKING);
    setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
    assert_success(r);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, connect_client, free_client)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_errors_have_errno_and_message),
        TEST(test_calls_above_broker_limit_are_queued),
        TEST(test_cancel_bypasses_queued_waits),
        TEST(test_batch_stops_at_first_rejection),
        TEST(test_list_by_finish_order_includes_output),
        TEST(test_subscriber_callback_may_block),
        TEST(test_run_reports_id_on_admission),
        TEST(test_replies_match_their_calls),
        TEST(test_batched_calls_complete_individually),
        TEST(test_operations_are_ordered_after_batched_calls),
        TEST(test_disconnect_fails_batched_calls),
        TEST(test_settings_round_trip_as_text),
        TEST(test_reconnect_fails_calls_in_flight),
        TEST(test_eintr_does_not_fail_connect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
