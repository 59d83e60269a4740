/* CreatePart and Append. Loop thread only. */
#pragma once

#include "core/part.h"
#include "manager.h"
#include "scheduler/submission.h"

typedef struct PartInput PartInput;

/* Embedded in the caller's object. Zero-initialize it, and call submission_init() for a new part. */
struct PartInput {
    /* The arguments. */
    Buffer items; /* packed */
    uint64_t first_index;
    bool is_last;
    TaskState outcome;     /* TASK_WAITING for none */
    Submission submission; /* of a new part: the template as its command, and the options */
    Buffer columns;
    uint32_t items_per_task;
    uint64_t key, first_sequence_number;

    /* Called after the commit, with `part` set unless there is an `error`. */
    void (*on_stored)(PartInput *input);
    Part *part; /* a reference */
    Error error;

    StoreChange change;
    bool is_creation;
    uint64_t item_count;
    Account *owner;
    size_t memory_bytes, stored_bytes; /* charged until the commit */
    char user[ACCOUNT_NAME_MAX];
    PartRow row;
};

/* Either fail, or call `on_stored` exactly once, later. */
int part_input_create(PartInput *input, Pool *pool, Error *error);
int part_input_append(PartInput *input, Part *part, Error *error);

/* Not between those and `on_stored`. */
void part_input_clear(PartInput *input);

/* Whether the part has so many items left to run that its client must wait before it appends more. */
bool part_has_full_backlog(const Part *part);

/* NoSuchTask or NoSuchBatch if a dependency in `submission` does not exist. */
int part_check_dependencies(Manager *manager, const Submission *submission, Error *error);
