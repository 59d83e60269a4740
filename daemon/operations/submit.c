#include "submit.h"

#include <inttypes.h>
#include <string.h>

#include "core/part.h"
#include "core/task-read.h"
#include "store/batch-summary.h"
#include "store/label-graph.h"

static int check_label_cycle(Registry *registry, uid_t owner, const char *label, const char *after_label,
                             Error *error) {
    if (!label || !after_label)
        return 0;
    Db *db = store_get_loop_db(registry->context->store);
    int r = store_batch_waits_for(db, owner, after_label, label);
    if (r <= 0)
        return r < 0 ? store_set_read_error(db, r, error) : 0;
    return error_set(
        error, ERROR_INVALID_ARGS,
        "Invalid AfterLabel value '%.200s': that batch waits for '%.200s', so neither could finish.",
        after_label, label);
}

int submit_prepare_retry(Submission *submission, Manager *manager, uint64_t id, Pool **ret, Error *error) {
    _cleanup_(task_row_clear) TaskRow row = {};
    int r = task_read(&manager->registry, id, false, &row, error);
    if (r < 0)
        return r;
    if (!task_state_is_final(row.state))
        return error_set(error, ERROR_BUSY,
                         "Task %" PRIu64 " has not finished; wait for it or cancel it first.", id);
    if (row.retried_as)
        return error_set(error, ERROR_BUSY, "Task %" PRIu64 " has been retried already, as task %" PRIu64 ".",
                         id, row.retried_as);
    if (row.state == TASK_SUCCEEDED)
        return error_set(
            error, ERROR_INVALID_ARGS,
            "Task %" PRIu64 " succeeded, so its environment and input are erased; submit it anew.", id);
    r = check_label_cycle(&manager->registry, row.owner, row.label, row.after_label, error);
    if (r < 0)
        return r;

    submission->owner = accounts_get(&manager->accounts, row.owner);
    submission->commands.arguments = TAKE(row.argv, (Buffer){});
    if (!submission->owner || commands_end_command(&submission->commands) < 0)
        return error_no_memory(error);
    submission->retry = (RetrySource){id, row.stored_bytes, row.dependency_set_id};
    submission->spec.priority = row.priority;
    submission->spec.after_label = TAKE_PTR(row.after_label);
    submission->spec.unique_key = TAKE_PTR(row.unique_key);
    return pool_find(&manager->registry, row.executor, ret, error);
}

static int check_request(const Submission *submission, const Pool *pool, Error *error) {
    const TaskSpec *spec = &submission->spec;
    if (submission->commands.arguments.size > 0)
        return error_set(
            error, ERROR_INVALID_ARGS,
            "The executor '%s' has warm workers, which take a request as input, not a command; see "
            "`executorctl call`.",
            pool->name);
    if (!run_fds_is_empty(&submission->fds))
        return error_set(error, ERROR_INVALID_ARGS, "The warm workers of '%s' cannot use your descriptors.",
                         pool->name);
    if (SETTING_OF(pool->effective, WORKER_PROTOCOL).number == PROTOCOL_LINES && spec->input.size > 0 &&
        memchr(spec->input.data, '\n', spec->input.size))
        return error_set(error, ERROR_INVALID_ARGS,
                         "The workers of '%s' take one line a request, and this request contains a newline.",
                         pool->name);
    return 0;
}

int submit_check_after_label(Registry *registry, const Submission *submission, Error *error) {
    const TaskSpec *spec = &submission->spec;
    if (!spec->after_label)
        return 0;
    if (spec->label && strcmp(spec->label, spec->after_label) == 0)
        return error_set(error, ERROR_INVALID_ARGS,
                         "Invalid AfterLabel value '%.200s': a task cannot wait for its own label.",
                         spec->label);

    Db *db = store_get_loop_db(registry->context->store);
    int r = store_batch_exists(db, submission->owner->uid, spec->after_label);
    if (r == 0)
        return batch_set_missing_error(spec->after_label, 0, error);
    return r < 0 ? store_set_read_error(db, r, error)
                 : check_label_cycle(registry, submission->owner->uid, spec->label, spec->after_label, error);
}

static int check_submission(const Submission *submission, const Pool *pool, Error *error) {
    if (uses_warm_workers(pool->effective))
        return check_request(submission, pool, error);
    if (submission->kind == SUBMISSION_CALL)
        return error_set(error, ERROR_INVALID_ARGS,
                         "The executor '%s' has no warm workers to call; set its WorkerCommand.", pool->name);

    for (size_t i = 0; i < commands_get_count(&submission->commands); i++) {
        Buffer argv = commands_get(&submission->commands, i);
        if (argv.size == 0 || !argv.data[0])
            return error_set(error, ERROR_INVALID_ARGS,
                             "The command is empty; give a program and its arguments.");
    }
    return 0;
}

int submit_tasks(Admission *admission, Submission *submission, Pool *pool, AdmissionCallback *on_finished,
                 Error *error) {
    int r = check_submission(submission, pool, error);
    if (r >= 0)
        r = submit_check_after_label(pool->registry, submission, error);
    return r < 0 ? r : admission_start(admission, submission, pool, on_finished, error);
}
