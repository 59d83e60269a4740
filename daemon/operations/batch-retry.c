#include "batch-retry.h"

#include <errno.h>
#include <inttypes.h>

#include "core/part-change.h"
#include "part-input.h"
#include "store/batch-summary.h"
#include "store/task-query.h"
#include "submit.h"

#define TASKS_PER_STEP 256

typedef struct BatchRetry {
    Manager *manager;
    BatchRetryRequest request;
    Completion completion;
    StoreQuery query; /* its `error` is the first failure of any step */
    BatchSummary summary;
    TaskFilter filter; /* of the plain tasks; it borrows the label */
    uint64_t ids[TASKS_PER_STEP];
    size_t id_count;
    size_t pending_count;
    bool has_retried_parts;
} BatchRetry;

typedef struct TaskRetry {
    BatchRetry *retry;
    Submission submission;
    Admission admission;
} TaskRetry;

typedef struct PartRetry {
    PartChange change;
    BatchRetry *retry;
    uint64_t item_count;
    Waiter waiter;
} PartRetry;

static void run_next_step(BatchRetry *retry);

static void finish_operation(BatchRetry *retry, const Error *error) {
    if (error && retry->query.error.kind == ERROR_NONE)
        retry->query.error = *error;
    if (--retry->pending_count == 0)
        run_next_step(retry);
}

static void task_retry_free(TaskRetry *task) {
    submission_clear(&task->submission);
    admission_clear(&task->admission);
    free(task);
}

DEFINE_CLEANUP(TaskRetry *, task_retry_free)

static void on_task_admitted(Admission *admission) {
    _cleanup_(task_retry_freep) TaskRetry *task = CONTAINER_OF(admission, TaskRetry, admission);
    *task->retry->request.count += admission->result.ids.size / sizeof(uint64_t);
    finish_operation(task->retry, &admission->result.error);
}

/* Of the members that own memory, a retry's options have only these two. */
static int copy_options(Submission *submission, const Submission *options) {
    *submission = *options;
    submission->spec.environment = submission->after = (Buffer){};
    return buffer_append(&submission->spec.environment, options->spec.environment.data,
                         options->spec.environment.size)
               ?: buffer_append(&submission->after, options->after.data, options->after.size);
}

static int retry_task(BatchRetry *retry, uint64_t id, Error *error) {
    const Submission *options = retry->request.options;
    _cleanup_(task_retry_freep) TaskRetry *task = calloc(1, sizeof(TaskRetry));
    if (!task || copy_options(&task->submission, options) < 0)
        return error_no_memory(error);
    task->retry = retry;

    Pool *pool = NULL;
    int r = submit_prepare_retry(&task->submission, retry->manager, id, &pool, error);
    if (r >= 0)
        r = retry->request.authorize(retry->completion.userdata, pool, error);
    if (r < 0)
        return r;
    if (options->given_options & OPTION_PRIORITY)
        task->submission.spec.priority = options->spec.priority;

    retry->pending_count++;
    r = submit_tasks(&task->admission, &task->submission, pool, on_task_admitted, error);
    if (r < 0)
        retry->pending_count--;
    else
        TAKE_PTR(task);
    return r;
}

static int apply_part_retry(PartChange *change, Db *db) {
    const BatchRetryRequest *request = &CONTAINER_OF(change, PartRetry, change)->retry->request;
    const Submission *options = request->options;
    int r = store_retry_part(db, change->row.id, request->states, &options->spec, options->given_options);
    return r < 0 ? r
                 : store_add_part_conditions(
                       db, change->row.id,
                       &(PartConditions){options->delay_usec, &options->after, options->is_held});
}

static void on_part_fed(Waiter *waiter, const TaskOutcome *unused) {
    _cleanup_free_ PartRetry *part = CONTAINER_OF(waiter, PartRetry, waiter);
    finish_operation(part->retry, NULL);
}

static void on_part_retry_stored(PartChange *change) {
    PartRetry *part = CONTAINER_OF(change, PartRetry, change);
    BatchRetry *retry = part->retry;
    if (change->change.result < 0)
        store_get_write_error(retry->manager->context.store, &retry->query.error);
    else
        *retry->request.count += part->item_count;
    part->waiter.wake = on_part_fed;
    waiter_add(&change->part->feeder.waiters, &part->waiter);
    part_notify_change(change->part);
}

static int check_stored_dependencies(BatchRetry *retry, const Part *part, Error *error) {
    _cleanup_(dependency_set_unrefp) DependencySet *set = NULL;
    DependencySpec spec = {.stored_set_id = part->row.dependency_set_id};
    int r = spec.stored_set_id ? dependency_set_open(&retry->manager->dependencies, &spec, &set, error) : 0;
    if (r < 0 || !dependency_set_get_status(set).failed.id)
        return r;
    return error_set(error, ERROR_BUSY,
                     "The batch depends on task %" PRIu64
                     ", which did not end as required; retry that one first.",
                     (uint64_t)dependency_set_get_status(set).failed.id);
}

static int retry_part(BatchRetry *retry, const PartSummary *summary, Error *error) {
    Registry *registry = &retry->manager->registry;
    Part *part = part_lookup(registry, summary->row.id);
    uint64_t item_count = item_counts_sum(&summary->counts, retry->request.states);
    if (!part || (item_count == 0 && part->row.is_input_complete && !part_has_pending_items(part)))
        return 0;

    Pool *pool = NULL;
    int r = pool_find(registry, part->executor, &pool, error);
    if (r < 0 || pool_check_running(pool, error) < 0)
        return item_count == 0 ? 0 : error_get_result(error->kind);
    r = retry->request.authorize(retry->completion.userdata, pool, error)
            ?: check_stored_dependencies(retry, part, error);
    if (r < 0)
        return r;

    PartRetry *change = malloc(sizeof(PartRetry));
    if (!change)
        return error_no_memory(error);
    *change = (PartRetry){{apply_part_retry, on_part_retry_stored}, retry, item_count};
    retry->pending_count++;
    part_begin_retry(part);
    part_change_commit(&change->change, part, false);
    return 0;
}

static int append_id(const TaskSummary *task, void *userdata) {
    BatchRetry *retry = userdata;
    retry->filter.after_id = retry->ids[retry->id_count++] = task->id;
    return 0;
}

static int read_next_step(StoreQuery *query, Db *db) {
    BatchRetry *retry = CONTAINER_OF(query, BatchRetry, query);
    retry->id_count = 0;
    int r = retry->request.only_items ? 0 : store_scan_tasks(db, &retry->filter, append_id, retry);
    if (r != 0)
        return r;
    r = store_summarize_batch(db, retry->filter.owner, retry->request.label, &retry->summary);
    return r == 0 ? batch_set_missing_error(retry->request.label, 0, &query->error) : r;
}

static void on_step_read(LoopEvent *event) {
    BatchRetry *retry = CONTAINER_OF(event, BatchRetry, query.event);
    Error error = {};
    int r = retry->query.error.kind == ERROR_NONE ? 0 : -EIO;
    retry->pending_count = 1;
    retry->has_retried_parts = retry->id_count == 0;

    /* In the order of their ids, so that a dependency is retried before the tasks that wait for it. */
    for (size_t i = 0; r >= 0 && i < retry->id_count; i++)
        r = retry_task(retry, retry->ids[i], &error);
    for (size_t i = 0; r >= 0 && i < batch_summary_get_part_count(&retry->summary); i++)
        r = retry_part(retry, batch_summary_get_part(&retry->summary, i), &error);
    finish_operation(retry, r < 0 ? &error : NULL);
}

static void run_next_step(BatchRetry *retry) {
    Error *error = &retry->query.error;
    if (error->kind == ERROR_NONE && !retry->has_retried_parts &&
        store_submit_query(retry->manager->context.store, &retry->query, error) >= 0)
        return;
    completion_invoke(retry->completion, error);
    batch_summary_clear(&retry->summary);
    free(retry);
}

int batch_retry(Manager *manager, const BatchRetryRequest *request, Completion completion, Error *error) {
    int r = part_check_dependencies(manager, request->options, error);
    if (r < 0)
        return r;
    _cleanup_free_ BatchRetry *retry = malloc(sizeof(BatchRetry));
    if (!retry)
        return error_no_memory(error);
    *retry = (BatchRetry){
        .manager = manager,
        .request = *request,
        .completion = completion,
        .query = {.event.dispatch = on_step_read, .run = read_next_step},
        .filter = {.label = (char *)request->label,
                   .by_owner = true,
                   .owner = request->options->owner->uid,
                   .states = request->states,
                   .by_retried = true,
                   .by_part = true,
                   .by_before_id = true,
                   .before_id = manager->registry.tasks.last_id + 1,
                   .limit = TASKS_PER_STEP},
    };
    r = store_submit_query(manager->context.store, &retry->query, error);
    if (r >= 0)
        TAKE_PTR(retry);
    return r;
}
