/* Retries what has not succeeded in a batch: first its plain tasks, one submission each, and then its parts,
 * one row each. Loop thread only. */
#pragma once

#include "manager.h"
#include "scheduler/submission.h"

/* Borrowed until the completion. */
typedef struct BatchRetryRequest {
    const char *label;
    unsigned states; /* of final states other than success */
    bool only_items;
    const Submission *options; /* of SUBMISSION_RETRY; its owner is the batch's */

    /* Whether the caller may submit to `pool`. Returns 0 or a negative errno. */
    int (*authorize)(void *userdata, const Pool *pool, Error *error);
    uint64_t *count; /* receives the number of items and tasks */
} BatchRetryRequest;

/* `authorize` gets completion.userdata. If it fails halfway, what has been retried stays so. */
int batch_retry(Manager *manager, const BatchRetryRequest *request, Completion completion, Error *error);
