/* Selects the finished tasks to delete, to bring a history within its count and byte limits.
 *
 * Each limit is divided among the users by max-min fairness. Only a user above that share loses tasks, so no
 * user can displace the results of one who holds less. */
#pragma once

#include "store/task-query.h"

typedef enum Dimension {
    DIMENSION_TASKS,
    DIMENSION_BYTES,
    DIMENSION_COUNT,
} Dimension;

/* Set `limit`, and zero the other fields. */
typedef struct FairShare {
    uint64_t limit[DIMENSION_COUNT];
    uint64_t total[DIMENSION_COUNT];
    uint64_t share[DIMENSION_COUNT];
    Buffer users; /* of UserUsage */
} FairShare;

void fair_share_clear(FairShare *shares);

/* Returns 0 or -ENOMEM. */
int fair_share_add(FairShare *shares, const TaskSummary *task);
void fair_share_remove(FairShare *shares, const TaskSummary *task);

bool fair_share_is_over_limit(const FairShare *shares);

/* Computes `share` from the current usage. Then call fair_share_should_delete() for the succeeded tasks
 * first, and for the others after them. */
void fair_share_compute(FairShare *shares);
bool fair_share_should_delete(const FairShare *shares, const TaskSummary *task);
