/* A Request that submits work to an executor: the link between a method call and the scheduler's Submission,
 * which goes to operations/submit.h. The functions return 0 or more, or a negative errno. */
#pragma once

#include "operations/submit.h"
#include "request.h"

typedef struct PendingSubmit {
    Request request; /* for a Run, `number` is the task id */
    Submission submission;
    Admission admission;
    AdmissionCallback *on_admitted;
    bool is_admitted;
} PendingSubmit;

typedef int SubmissionReader(sd_bus_message *call, Submission *submission, Error *error);

static inline PendingSubmit *pending_submit_from(Admission *admission) {
    return CONTAINER_OF(admission, PendingSubmit, admission);
}

/* A complete method handler: creates the request, reads `call` and starts the submission. `on_admitted` must
 * reply, at once or later. */
int pending_submit_handle_call(sd_bus_message *call, Pool *pool, SubmissionKind kind, SubmissionReader *read,
                               AdmissionCallback *on_admitted, sd_bus_error *ret_error);

/* The same in steps, for a `request` of a PendingSubmit's size. The first returns the submission to fill in.
 */
Submission *pending_submit_init(Request *request, SubmissionKind kind, AdmissionCallback *on_admitted);
int pending_submit_start(PendingSubmit *pending, Pool *pool, Error *error);

/* For `on_admitted`. If the submission was rejected, sends the error, frees the request and returns true. */
bool pending_submit_fail_if_rejected(Admission *admission);

/* Calls `on_finished` when `task` finishes. The task is cancelled if the caller disconnects. */
void pending_submit_await_task(PendingSubmit *pending, Task *task,
                               void (*on_finished)(Waiter *, const TaskOutcome *));
