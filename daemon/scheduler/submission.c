#include "submission.h"

#include "basic/clock.h"

#define DEFAULT_BLOCK_USEC (20 * USEC_PER_SEC)

void submission_init(Submission *submission, SubmissionKind kind, Account *owner) {
    *submission = (Submission){
        .kind = kind,
        .owner = owner,
        .spec.umask = DEFAULT_UMASK,
        .block_usec = DEFAULT_BLOCK_USEC,
        .fds = RUN_FDS_EMPTY,
    };
}

void submission_clear(Submission *submission) {
    run_fds_close(&submission->fds, submission->owner);
    commands_clear(&submission->commands);
    task_spec_clear(&submission->spec);
    buffer_clear(&submission->after);
}
