/* The traces of real Java pools, replayed over D-Bus with real commands. It needs a running daemon, and makes
 * FIFOs in the current directory: task N reads one byte from the FIFO named N. */
#include <fcntl.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "basic/cleanup.h"
#include "contract/names.h"
#include "replay.h"
#include "wire/wire.h"

#define EXECUTOR_NAME "oracle"
#define MANAGER SERVICE_NAME, MANAGER_PATH, MANAGER_INTERFACE
#define EXECUTOR SERVICE_NAME, EXECUTOR_PATH_PREFIX "/" EXECUTOR_NAME, EXECUTOR_INTERFACE

#define SETTINGS(s)                                                                                          \
    7, "CorePoolSize", "u", (s)->core, "MaximumPoolSize", "u", (s)->max, "QueueCapacity", "u",               \
        (s)->capacity, "KeepAliveTimeUSec", "t", (s)->keep_alive_usec, "AllowCoreThreadTimeOut", "b",        \
        (s)->core_timeout, "Growth", "s", (s)->growth, "RejectionPolicy", "s", (s)->policy

#define _cleanup_message_ _cleanup_(sd_bus_message_unrefp)
#define _cleanup_error_ _cleanup_(sd_bus_error_free)

/* Calls member on object and fails the test on an error reply. */
#define CALL(session, object, member, reply, ...)                                                            \
    do {                                                                                                     \
        _cleanup_error_ sd_bus_error error = SD_BUS_ERROR_NULL;                                              \
        if (sd_bus_call_method((session)->bus, object, member, &error, reply, __VA_ARGS__) < 0)              \
            fail_msg("%s: %s", member, error.message);                                                       \
    } while (0)

typedef struct Session {
    sd_bus *bus;
    int latch_fds[ORACLE_MAX_TASKS];
    uint64_t task_ids[ORACLE_MAX_TASKS]; /* indexed by the task number in the trace */
    uint64_t discard_cursor;
} Session;

typedef struct Listing {
    const Session *session;
    OracleList *list;
    uint64_t finish_sequence;
} Listing;

static unsigned get_trace_number(const Session *session, uint64_t task_id) {
    unsigned number = ORACLE_MAX_TASKS - 1;
    while (number > 0 && session->task_ids[number] != task_id)
        number--;
    return number;
}

static int read_task_property(sd_bus_message *message, const char *name, const char *type, void *userdata,
                              Error *error) {
    Listing *listing = userdata;
    if (strcmp(name, "FinishSequence") == 0)
        return sd_bus_message_read(message, "t", &listing->finish_sequence);
    if (strcmp(name, "Id") != 0)
        return sd_bus_message_skip(message, type);

    uint64_t task_id = 0;
    int r = sd_bus_message_read(message, "t", &task_id);
    oracle_list_add(listing->list, get_trace_number(listing->session, task_id));
    return r;
}

static void read_tasks(sd_bus_message *reply, Listing *listing) {
    assert_true(sd_bus_message_enter_container(reply, 'a', "a{sv}") > 0);
    while (sd_bus_message_at_end(reply, false) == 0)
        assert_true(wire_read_dictionary(reply, read_task_property, listing, &(Error){}) >= 0);
}

static void list_tasks(const Session *session, const char *state, OracleList *list) {
    _cleanup_message_ sd_bus_message *reply = NULL;
    CALL(session, EXECUTOR, "ListTasks", &reply, "a{sv}", 1, "States", "as", 1, state);
    read_tasks(reply, &(Listing){session, list});
}

/* The task that has been discarded since the last call, or 0. */
static unsigned get_newly_discarded(Session *session) {
    _cleanup_message_ sd_bus_message *reply = NULL;
    OracleList list = {};
    Listing listing = {session, &list, session->discard_cursor};
    CALL(session, EXECUTOR, "ListTasks", &reply, "a{sv}", 2, "States", "as", 1, "discarded", "FinishedAfter",
         "t", session->discard_cursor);
    read_tasks(reply, &listing);
    assert_in_range(list.n, 0, 1);
    session->discard_cursor = listing.finish_sequence;
    return list.ids[0];
}

static int read_executor_property(sd_bus_message *message, const char *name, const char *type, void *userdata,
                                  Error *error) {
    OracleState *state = userdata;
    const char *run_state = NULL;
    const struct {
        const char *name;
        void *value;
    } properties[] = {
        {"RunState", &run_state},
        {"PoolSize", &state->pool_size},
        {"LargestPoolSize", &state->largest_pool_size},
        {"ActiveCount", &state->active_count},
        {"QueueSize", &state->queue_size},
        {"CompletedTaskCount", &state->completed},
    };

    for (size_t i = 0; i < ELEMENTSOF(properties); i++) {
        if (strcmp(name, properties[i].name) != 0)
            continue;
        int r = sd_bus_message_read(message, type, properties[i].value);
        if (run_state)
            snprintf(state->run_state, sizeof(state->run_state), "%s", run_state);
        return r;
    }
    return sd_bus_message_skip(message, type);
}

static void read_pool_state(OracleState *state, void *userdata) {
    Session *session = userdata;
    _cleanup_message_ sd_bus_message *reply = NULL;
    assert_true(sd_bus_call_method(session->bus, SERVICE_NAME, EXECUTOR_PATH_PREFIX "/" EXECUTOR_NAME,
                                   PROPERTIES_INTERFACE, "GetAll", NULL, &reply, "s",
                                   EXECUTOR_INTERFACE) >= 0);
    assert_true(wire_read_dictionary(reply, read_executor_property, state, &(Error){}) >= 0);
    list_tasks(session, "running", &state->running);
    list_tasks(session, "queued", &state->queued);
}

static OracleOutcome submit_task(unsigned id, unsigned *ret_displaced, void *userdata) {
    Session *session = userdata;
    _cleanup_message_ sd_bus_message *reply = NULL;
    _cleanup_error_ sd_bus_error error = SD_BUS_ERROR_NULL;
    char fifo_name[16];
    snprintf(fifo_name, sizeof(fifo_name), "%u", id);

    if (sd_bus_call_method(session->bus, EXECUTOR, "Submit", &error, &reply, "asa{sv}", 3, "head", "-c1",
                           fifo_name, 0) < 0) {
        ErrorKind kind = error_kind_from_bus_name(error.name);
        if (kind == ERROR_CALLER_RUNS)
            return ORACLE_CALLER_RAN;
        if (kind == ERROR_SHUT_DOWN)
            return ORACLE_SHUT_DOWN;
        assert_string_equal(error.name, error_get_bus_name(ERROR_REJECTED));
        return ORACLE_REJECTED;
    }
    assert_true(sd_bus_message_read(reply, "t", &session->task_ids[id]) > 0);

    *ret_displaced = get_newly_discarded(session);
    if (*ret_displaced == id)
        return ORACLE_DISCARDED;
    return *ret_displaced ? ORACLE_DISPLACED : ORACLE_ACCEPTED;
}

static void finish_task(unsigned id, void *userdata) {
    Session *session = userdata;
    assert_int_equal(write(session->latch_fds[id], "", 1), 1);
}

static bool cancel_task(unsigned id, void *userdata) {
    Session *session = userdata;
    char path[64];
    snprintf(path, sizeof(path), TASK_PATH_PREFIX "/%" PRIu64, session->task_ids[id]);
    return sd_bus_call_method(session->bus, SERVICE_NAME, path, TASK_INTERFACE, "Cancel", NULL, NULL, "") >=
           0;
}

static bool configure_pool(const OracleSettings *settings, void *userdata) {
    Session *session = userdata;
    _cleanup_error_ sd_bus_error error = SD_BUS_ERROR_NULL;
    int r =
        sd_bus_call_method(session->bus, EXECUTOR, "Configure", &error, NULL, "a{sv}", SETTINGS(settings));
    if (r < 0)
        assert_string_equal(error.name, SD_BUS_ERROR_INVALID_ARGS);
    return r >= 0;
}

static unsigned prestart_threads(void *userdata) {
    _cleanup_message_ sd_bus_message *reply = NULL;
    uint32_t started = 0;
    CALL((Session *)userdata, EXECUTOR, "PrestartCoreThreads", &reply, "");
    assert_true(sd_bus_message_read(reply, "u", &started) > 0);
    return started;
}

static void shut_down_pool(void *userdata) {
    CALL((Session *)userdata, EXECUTOR, "Shutdown", NULL, "");
}

static void shut_down_pool_now(OracleList *drained, void *userdata) {
    _cleanup_message_ sd_bus_message *reply = NULL;
    uint64_t task_id;
    CALL((Session *)userdata, EXECUTOR, "ShutdownNow", &reply, "");
    assert_true(sd_bus_message_enter_container(reply, 'a', "t") > 0);
    while (sd_bus_message_read(reply, "t", &task_id) > 0)
        oracle_list_add(drained, get_trace_number(userdata, task_id));
}

static void open_pool(const OracleSettings *settings, void *userdata) {
    CALL((Session *)userdata, MANAGER, "CreateExecutor", NULL, "sa{sv}", EXECUTOR_NAME, SETTINGS(settings));
}

static void close_pool(void *userdata) {
    Session *session = userdata;
    shut_down_pool_now(&(OracleList){}, session);
    CALL(session, EXECUTOR, "AwaitTermination", NULL, "t", UINT64_MAX);
    CALL(session, MANAGER, "RemoveExecutor", NULL, "s", EXECUTOR_NAME);
}

static void test_daemon_matches_every_trace(void **state) {
    static const OraclePool pool = {open_pool,      close_pool,        read_pool_state, submit_task,
                                    finish_task,    cancel_task,       configure_pool,  prestart_threads,
                                    shut_down_pool, shut_down_pool_now};
    Session session = {};
    assert_true(sd_bus_open_user(&session.bus) >= 0);
    for (unsigned id = 1; id < ORACLE_MAX_TASKS; id++) {
        char fifo_name[16];
        snprintf(fifo_name, sizeof(fifo_name), "%u", id);
        assert_int_equal(mkfifo(fifo_name, 0600), 0);
        session.latch_fds[id] = open(fifo_name, O_RDWR | O_CLOEXEC);
    }

    int scenarios = oracle_replay(&pool, &session);
    sd_bus_flush_close_unref(session.bus);
    assert_true(scenarios > 0);
    print_message("%d scenarios match\n", scenarios);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_daemon_matches_every_trace)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
