/* A client's request to run one or more tasks. It is plain input: admission.h turns it into tasks. */
#pragma once

#include "core/run-fds.h"
#include "store/task-insert.h"

typedef enum SubmissionKind {
    SUBMISSION_SUBMIT,
    SUBMISSION_BATCH,
    SUBMISSION_RUN,
    SUBMISSION_CALL,
    SUBMISSION_RETRY,
    SUBMISSION_PART, /* by feeder.h, which has checked the capacity */
    SUBMISSION_EDIT, /* only carries the options of an Edit, and is never admitted */
} SubmissionKind;

/* The finished task that a SUBMISSION_RETRY copies. */
typedef struct RetrySource {
    uint64_t id;
    uint32_t stored_bytes;
    uint64_t dependency_set_id;
} RetrySource;

/* The items that the commands of a SUBMISSION_PART run. */
typedef struct ItemSource {
    struct Part *part;
    const ItemRange *ranges;
    bool is_retry;
} ItemSource;

typedef struct Submission {
    SubmissionKind kind;
    Account *owner;
    Commands commands; /* an empty command is a request to a warm worker, in spec.input */
    TaskSpec spec;
    unsigned given_options; /* of SubmissionOption */
    uint64_t delay_usec;
    bool is_held;
    Buffer after; /* of uint64_t; see dependency_encode() */
    uint64_t block_usec;
    RunFds fds;
    pid_t caller;      /* of a Run, if known */
    RetrySource retry; /* of the other kinds, only SUBMISSION_PART has a `dependency_set_id` */
    ItemSource items;
} Submission;

void submission_init(Submission *submission, SubmissionKind kind, Account *owner);
void submission_clear(Submission *submission);
