/* Groups the unsuccessful items of a batch by their cause. */
#pragma once

#include <json-c/json_object.h>

#include "executor-client.h"

#define FAILURE_EXAMPLES_MAX 3

typedef struct FailureExample {
    uint64_t id; /* 0 if the item has no task */
    char **fields;
} FailureExample;

typedef struct FailureGroup {
    char *description; /* such as "exit status 2" */
    ExecutorTaskState state;
    int code; /* -1 for the items of `state` that were not examined */
    uint64_t count;
    FailureExample examples[FAILURE_EXAMPLES_MAX]; /* the first in input order */
    size_t example_count;
} FailureGroup;

/* Zero-initialize it, and clear it with failure_groups_clear(). */
typedef struct FailureGroups {
    FailureGroup *groups; /* by state, and then the largest first */
    size_t count;
} FailureGroups;

/* Returns a status. */
int failure_groups_fetch(FailureGroups *groups, ExecutorClient *client, const ExecutorBatchInfo *batch);
void failure_groups_clear(FailureGroups *groups);

json_object *json_from_failure_groups(const FailureGroups *groups);
