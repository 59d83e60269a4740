/* Brings the rows of unfinished tasks up to date with the start journals of earlier daemons. */
#pragma once

#include "core/context.h"
#include "store/task-query.h"

typedef struct StartRecovery StartRecovery;

/* Reads the journals. Returns 0 or a negative errno. */
int start_recovery_new(const Context *context, StartRecovery **ret);

/* Removes the start mark of `row`, and makes it TASK_RUNNING if it has started or may have. The store follows
 * later. Returns 1 with *ret_result if that attempt has ended, else 0; or -ENOMEM. */
int start_recovery_update_task(StartRecovery *recovery, UnfinishedTask *row, RunnerResult *ret_result);

/* Call it once the results are submitted. It deletes the journals and frees `recovery` when all earlier
 * changes have committed. */
void start_recovery_finish(StartRecovery *recovery);

/* For a recovery that failed: keeps the journals. Returns NULL. */
StartRecovery *start_recovery_free(StartRecovery *recovery);
