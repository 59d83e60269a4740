#include "submit-methods.h"

#include "pending-submit.h"
#include "subscriptions.h"
#include "task-options.h"
#include "task-view.h"

static uint64_t get_first_id(const Admission *admission) {
    return *(const uint64_t *)admission->result.ids.data;
}

static void on_submitted(Admission *admission) {
    if (!pending_submit_fail_if_rejected(admission))
        request_reply(&pending_submit_from(admission)->request, "t", get_first_id(admission));
}

static void on_batch_submitted(Admission *admission) {
    Request *request = &pending_submit_from(admission)->request;
    ErrorKind rejection = admission->result.error.kind;

    _cleanup_message_ sd_bus_message *reply = NULL;
    int r = sd_bus_message_new_method_return(request->call, &reply);
    if (r >= 0)
        r = sd_bus_message_append_array(reply, 't', admission->result.ids.data, admission->result.ids.size);
    if (r >= 0)
        r = sd_bus_message_append(reply, "s", rejection == ERROR_NONE ? "" : error_get_bus_name(rejection));
    peer_announce_cost(request->peer, (MessageCost){admission->result.ids.size}, NULL);
    request_send(request, reply, r);
}

static void on_run_finished(Waiter *waiter, const TaskOutcome *outcome) {
    Request *request = CONTAINER_OF(waiter, Request, waiter);
    request_reply(request, "tsi", request->number, task_state_names[outcome->state], outcome->code);
}

static void on_run_admitted(Admission *admission) {
    PendingSubmit *pending = pending_submit_from(admission);
    Request *request = &pending->request;
    if (pending_submit_fail_if_rejected(admission))
        return;

    uint64_t cookie = 0;
    sd_bus_message_get_cookie(request->call, &cookie);
    request->number = get_first_id(admission);
    if (peer_send_signal(request->peer, sd_bus_message_get_path(request->call), EXECUTOR_INTERFACE,
                         "Admitted", "tt", request->number, cookie) < 0)
        subscriptions_handle_lost_signal(request->peer);
    pending_submit_await_task(pending, task_lookup(&request->peer->manager->registry, request->number),
                              on_run_finished);
}

static int read_single_task(sd_bus_message *call, Submission *submission, Error *error) {
    int r = read_command(call, "as", &submission->commands, error);
    return r < 0 ? r : read_task_options(call, submission, error);
}

static int read_batch(sd_bus_message *call, Submission *submission, Error *error) {
    int r = sd_bus_message_enter_container(call, 'a', "aay");
    while (r >= 0 && (r = read_command(call, "aay", &submission->commands, error)) > 0)
        if (commands_get_count(&submission->commands) > BATCH_TASKS_MAX)
            return error_set(error, ERROR_LIMITS_EXCEEDED, "SubmitMany takes at most %u tasks at a time.",
                             BATCH_TASKS_MAX);
    if (r >= 0)
        r = sd_bus_message_exit_container(call);
    return r < 0 ? r : read_task_options(call, submission, error);
}

int method_submit(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return pending_submit_handle_call(call, pool, SUBMISSION_SUBMIT, read_single_task, on_submitted,
                                      ret_error);
}

int method_submit_many(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return pending_submit_handle_call(call, pool, SUBMISSION_BATCH, read_batch, on_batch_submitted,
                                      ret_error);
}

int method_run(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return pending_submit_handle_call(call, pool, SUBMISSION_RUN, read_single_task, on_run_admitted,
                                      ret_error);
}

static int retry_task(sd_bus_message *call, const TaskView *view, bool has_options, sd_bus_error *ret_error) {
    _cleanup_request_ Request *request = NULL;
    Error error = {};
    Pool *pool = NULL;

    int r = request_new(call, sizeof(PendingSubmit), &request, &error);
    if (r >= 0)
        r = submit_prepare_retry(pending_submit_init(request, SUBMISSION_RETRY, on_submitted), view->manager,
                                 view->id, &pool, &error);
    if (r >= 0 && has_options)
        r = read_task_options(call, &((PendingSubmit *)request)->submission, &error);
    if (r >= 0)
        r = pending_submit_start((PendingSubmit *)request, pool, &error);
    return request_make_result(r, &request, &error, ret_error);
}

int method_retry(sd_bus_message *call, void *view, sd_bus_error *ret_error) {
    return retry_task(call, view, false, ret_error);
}

int method_retry_with(sd_bus_message *call, void *view, sd_bus_error *ret_error) {
    return retry_task(call, view, true, ret_error);
}
