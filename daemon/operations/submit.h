/* The entry point for Submit, SubmitMany, Run, Call and Retry: validates a submission, and passes it to
 * scheduler/admission.h. Loop thread only. */
#pragma once

#include "manager.h"
#include "scheduler/admission.h"

/* Fills in `submission` from the finished task `id`, and returns that task's pool. Options that are set
 * afterwards take precedence. */
int submit_prepare_retry(Submission *submission, Manager *manager, uint64_t id, Pool **ret, Error *error);

/* InvalidArgs unless `pool` runs this kind of task; otherwise as admission_start(). */
int submit_tasks(Admission *admission, Submission *submission, Pool *pool, AdmissionCallback *on_finished,
                 Error *error);

/* NoSuchBatch unless the batch in AfterLabel exists. InvalidArgs if it is the submission's own. */
int submit_check_after_label(Registry *registry, const Submission *submission, Error *error);
