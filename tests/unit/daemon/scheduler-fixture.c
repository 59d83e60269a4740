#include "scheduler-fixture.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "basic/clock.h"
#include "core/pool-status.h"
#include "core/task-read.h"
#include "exec/start-marks.h"
#include "scheduler/enqueue.h"
#include "scheduler/task-queue.h"
#include "scheduler/wait-group.h"
#include "store/boot-stamp.h"

#define LOOP_TIMEOUT_USEC (30 * USEC_PER_SEC)
#define SUBMISSIONS_MAX 16

typedef struct TestPool {
    Pool pool;
    StartMarks start_marks;
    PoolMonitor monitor;
    TaskQueue queue;
    WaitGroupList wait_groups;
    AdmissionQueue admissions;
} TestPool;

Pool *test_pool;

static char directory[] = "/tmp/executord-test-XXXXXX";
static Context context;
static Registry registry;
static Accounts accounts;
static SharedConfig shared_config = {.cpu_count = 1};
static DependencyIndex dependencies = {.registry = &registry};
static Listener admission_listener;
static TestSubmission submissions[SUBMISSIONS_MAX];
static size_t submission_count;

static void run_loop_once(void) {
    assert_true(sd_event_run(context.event, LOOP_TIMEOUT_USEC) > 0);
}

int fixture_set_up_group(void **state) {
    char store_path[64];
    assert_non_null(mkdtemp(directory));
    snprintf(store_path, sizeof(store_path), "%s/store.db", directory);
    boot_stamp_init("00000000-0000-0000-0000-000000000001");
    assert_true(sd_event_new(&context.event) >= 0);
    assert_true(retry_timer_new(context.event, &context.retry_timer) >= 0);
    assert_true(loop_queue_new(context.event, &context.loop_queue) >= 0);
    assert_true(store_open(store_path, directory, context.loop_queue, &context.store, &(Error){}) >= 0);

    accounts_init(&accounts, false, 1024, UINT64_C(1) << 30);
    registry_init(&registry, &context);
    admissions_subscribe(&admission_listener, &registry);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position) {
    return remove(path);
}

int fixture_tear_down_group(void **state) {
    store_close(context.store);
    return nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void resolve_settings(ExecutorConfig *config) {
    EffectiveSettings *effective;
    assert_true(pool_config_resolve(&test_pool->config, &test_pool->config.runtime, (SettingSet){},
                                    &effective, &(Error){}) >= 0);
    effective_settings_unref(pool_exchange_settings_locked(test_pool, effective));
    effective_settings_fill_config(effective, config);
}

void configure_queue(const char *capacity, const char *policy) {
    Settings settings = {};
    assert_true(settings_parse(&settings, "QueueCapacity", capacity, &(Error){}) >= 0);
    assert_true(settings_parse(&settings, "RejectionPolicy", policy, &(Error){}) >= 0);
    pool_config_set_runtime(&test_pool->config, &settings);

    ExecutorConfig config;
    resolve_settings(&config);
    assert_true(executor_configure(test_pool->executor, &config) >= 0);
}

static void on_change(void *pool) {
    pool_notify_change(pool);
}

static void on_pool_destroy(Pool *pool) {
    pool_monitor_clear(pool->components.monitor);
    pool_config_clear(&pool->config);
    free(CONTAINER_OF(pool, TestPool, pool));
    test_pool = NULL;
}

int fixture_set_up_pool(void **state) {
    TestPool *allocation = malloc(sizeof(TestPool));
    assert_non_null(allocation);
    test_pool = &allocation->pool;
    pool_init(test_pool, &registry, "test", on_pool_destroy);
    pool_config_init(&test_pool->config, &shared_config, test_pool->name, true);
    pool_monitor_init(&allocation->monitor, test_pool);
    start_marks_init(&allocation->start_marks, test_pool);
    task_queue_init(&allocation->queue, test_pool);
    wait_group_list_init(&allocation->wait_groups, test_pool);
    admission_queue_init(&allocation->admissions, test_pool, &dependencies);

    ExecutorConfig config;
    resolve_settings(&config);
    config.queue = &task_queue_operations;
    config.userdata = test_pool;
    config.on_change = on_change;
    Executor *executor = NULL;
    assert_true(executor_new(&config, &executor) >= 0);
    executor_pause(executor);
    pool_set_executor(test_pool, executor);
    pool_set_listed(test_pool, true);
    return 0;
}

static void on_task_returned(const ExecutorWork *work, void *userdata) {
    task_abandon(task_from_work(work->task));
}

/* Also checks that every quota has been released. */
int fixture_tear_down_pool(void **state) {
    pool_set_end_cause(test_pool, CAUSE_SHUTDOWN);
    executor_shutdown_now(test_pool->executor, on_task_returned, NULL);
    wait_groups_abandon(test_pool, NULL);
    while (!pool_is_idle(test_pool))
        run_loop_once();
    pool_retire(test_pool);
    pool_close(test_pool);
    while (test_pool)
        run_loop_once();

    for (; submission_count > 0; submission_count--) {
        submission_clear(&submissions[submission_count - 1].submission);
        admission_clear(&submissions[submission_count - 1].admission);
    }
    const Account *account;
    LIST_FOREACH(account, &accounts.list, link)
        for (Quota quota = 0; quota < QUOTA_COUNT; quota++)
            assert_int_equal(account->usage[quota], 0);
    return 0;
}

TestSubmission *create_submission(uid_t uid, size_t command_count) {
    assert_true(submission_count < SUBMISSIONS_MAX);
    TestSubmission *test = &submissions[submission_count++];
    *test = (TestSubmission){};
    submission_init(&test->submission, SUBMISSION_BATCH, accounts_get(&accounts, uid));
    for (size_t i = 0; i < command_count; i++) {
        assert_true(nulstr_append(&test->submission.commands.arguments, "true", 4) >= 0);
        assert_true(commands_end_command(&test->submission.commands) >= 0);
    }
    return test;
}

static void on_admission_finished(Admission *admission) {
    assert_false(TAKE(CONTAINER_OF(admission, TestSubmission, admission)->is_finished, true));
}

void start_submission(TestSubmission *test) {
    assert_true(admission_start(&test->admission, &test->submission, test_pool, on_admission_finished,
                                &(Error){}) >= 0);
}

const AdmissionResult *await_submission(TestSubmission *test) {
    if (!test->admission.on_finished)
        start_submission(test);
    while (!test->is_finished)
        run_loop_once();
    return &test->admission.result;
}

uint64_t await_first_id(TestSubmission *test) {
    const AdmissionResult *result = await_submission(test);
    assert_int_equal(result->error.kind, ERROR_NONE);
    return *(const uint64_t *)result->ids.data;
}

uint64_t submit_task(uid_t uid, int32_t priority) {
    TestSubmission *test = create_submission(uid, 1);
    test->submission.spec.priority = priority;
    return await_first_id(test);
}

TaskState await_final_state(uint64_t id) {
    while (task_lookup(&registry, id))
        run_loop_once();
    _cleanup_(task_row_clear) TaskRow row = {};
    assert_true(task_read(&registry, id, false, &row, &(Error){}) >= 0);
    return row.state;
}

Task *get_task(uint64_t id) {
    Task *task = task_lookup(&registry, id);
    assert_non_null(task);
    return task;
}

uint32_t get_queue_size(void) {
    PoolStatus status;
    pool_get_status(test_pool, &status);
    return status.queue_size;
}
