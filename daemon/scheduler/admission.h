/* Turns a submission into tasks. That takes one round (admission-round.h), unless RejectionPolicy=block makes
 * the submission wait for capacity. Each task then is in a wait group (wait-group.h) or in its executor's
 * queue (task-queue.h), from which a pool thread takes it (dispatch.h). Loop thread only. */
#pragma once

#include "admission-round.h"

typedef struct Admission Admission;

/* The admitted tasks are stored and unfinished at this point, unless there were several rounds. */
typedef void AdmissionCallback(Admission *admission);

/* Embedded in the caller's object. Zero-initialize it. */
struct Admission {
    AdmissionResult result;
    AdmissionCallback *on_finished;
    AdmissionRound round;
    size_t charged_bytes;
    bool is_blocked;
    TAILQ_ENTRY(Admission) link;
    sd_event_source *block_timer;
};

/* A pool's blocked admissions, in arrival order. */
typedef struct AdmissionQueue {
    TAILQ_HEAD(, Admission) blocked;
    DependencyIndex *dependencies;
} AdmissionQueue;

void admission_queue_init(AdmissionQueue *queue, Pool *pool, DependencyIndex *dependencies);

/* Calls admissions_resume() whenever a pool's capacity may have changed. */
void admissions_subscribe(Listener *listener, Registry *registry);

/* Admits blocked submissions while there is capacity, and rejects them if `pool` is shut down. */
void admissions_resume(Pool *pool);

/* Either fails, or calls `on_finished` exactly once, possibly before it returns. `submission` must stay valid
 * until then. */
int admission_start(Admission *admission, Submission *submission, Pool *pool, AdmissionCallback *on_finished,
                    Error *error);

/* Rejects the remaining commands of a blocked admission. `on_finished` is still called. */
void admission_stop_waiting(Admission *admission);

/* Frees `result`. Not between admission_start() and `on_finished`. */
void admission_clear(Admission *admission);
