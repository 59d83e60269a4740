#include "pending-submit.h"

#include <sys/socket.h>

#include "operations/task-cancellation.h"
#include "scheduler/dispatch.h"

static void destroy_pending_submit(Request *request) {
    submission_clear(&((PendingSubmit *)request)->submission);
    admission_clear(&((PendingSubmit *)request)->admission);
}

static Manager *get_manager(const PendingSubmit *pending) {
    return pending->request.peer->manager;
}

static void on_caller_disconnected(Waiter *disconnect_waiter, const TaskOutcome *unused);

static void cancel_abandoned_task(PendingSubmit *pending) {
    if (pending->admission.result.call)
        task_cancel(pending->admission.result.call, CAUSE_CALLER_DISCONNECTED);
    else if (tasks_cancel_by_id(&get_manager(pending)->registry, pending->request.number,
                                CAUSE_CALLER_DISCONNECTED, (Completion){}, &(Error){}) < 0)
        retry_timer_schedule(get_manager(pending)->context.retry_timer, &pending->request.disconnect_waiter,
                             on_caller_disconnected);
}

static void on_caller_disconnected(Waiter *disconnect_waiter, const TaskOutcome *unused) {
    PendingSubmit *pending = CONTAINER_OF(disconnect_waiter, PendingSubmit, request.disconnect_waiter);
    if (pending->is_admitted)
        cancel_abandoned_task(pending);
    else
        admission_stop_waiting(&pending->admission);
}

bool pending_submit_fail_if_rejected(Admission *admission) {
    if (admission->result.error.kind == ERROR_NONE)
        return false;
    request_fail(&pending_submit_from(admission)->request, &admission->result.error);
    return true;
}

void pending_submit_await_task(PendingSubmit *pending, Task *task,
                               void (*on_finished)(Waiter *, const TaskOutcome *)) {
    pending->is_admitted = true;
    pending->request.waiter.wake = on_finished;
    waiter_add(&task->waiters, &pending->request.waiter);
    if (pending->request.peer->is_disconnected)
        cancel_abandoned_task(pending);
}

Submission *pending_submit_init(Request *request, SubmissionKind kind, AdmissionCallback *on_admitted) {
    Submission *submission = &((PendingSubmit *)request)->submission;
    submission_init(submission, kind, request->peer->account);
    ((PendingSubmit *)request)->on_admitted = on_admitted;
    request->destroy = destroy_pending_submit;
    return submission;
}

/* Whether a disconnect ends the submission. A plain task outlives its submitter, and so does a blocked
 * submission that expects no reply. */
static bool depends_on_caller(const PendingSubmit *pending, const Pool *pool) {
    return pending->submission.kind == SUBMISSION_RUN || pending->submission.kind == SUBMISSION_CALL ||
           (SETTING_OF(pool->effective, REJECTION_POLICY).number == POLICY_BLOCK &&
            sd_bus_message_get_expect_reply(pending->request.call) > 0);
}

/* Returns 0 for a broker peer: its process may be a bridge, which exits when the real caller reconnects. */
static pid_t get_caller_pid(const Peer *peer) {
    struct ucred credentials = {};
    if (!peer->name)
        getsockopt(sd_bus_get_fd(peer->bus), SOL_SOCKET, SO_PEERCRED, &credentials,
                   &(socklen_t){sizeof(credentials)});
    return credentials.pid;
}

int pending_submit_start(PendingSubmit *pending, Pool *pool, Error *error) {
    int r = depends_on_caller(pending, pool) ? request_watch_caller(&pending->request, on_caller_disconnected)
                                             : 0;
    if (pending->submission.kind == SUBMISSION_RUN)
        pending->submission.caller = get_caller_pid(pending->request.peer);
    return r < 0 ? r
                 : submit_tasks(&pending->admission, &pending->submission, pool, pending->on_admitted, error);
}

int pending_submit_handle_call(sd_bus_message *call, Pool *pool, SubmissionKind kind, SubmissionReader *read,
                               AdmissionCallback *on_admitted, sd_bus_error *ret_error) {
    _cleanup_request_ Request *request = NULL;
    Error error = {};
    int r = request_new(call, sizeof(PendingSubmit), &request, &error);
    if (r >= 0)
        r = read(call, pending_submit_init(request, kind, on_admitted), &error);
    if (r >= 0)
        r = pending_submit_start((PendingSubmit *)request, pool, &error);
    return request_make_result(r, &request, &error, ret_error);
}
