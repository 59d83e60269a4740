/* Maps between object paths and the executors and tasks that they name. */
#pragma once

#include "contract/names.h"
#include "operations/manager.h"

/* An upper bound on the bytes of an executor's name and path in a message. */
#define EXECUTOR_ENTRY_BYTES (sizeof(EXECUTOR_PATH_PREFIX) + 4UL * NAME_BYTES_MAX + 16)

#define TASK_PATH_MAX (sizeof(TASK_PATH_PREFIX) + 21)

/* The caller frees *ret. */
int executor_path_encode(const Pool *pool, char **ret);

/* Returns 1, 0 if `path` is not an executor's path, or a negative errno. */
int executor_path_resolve(Manager *manager, const char *path, Pool **ret, Error *error);

/* Returns `out`. */
char *task_path_format(char out[static TASK_PATH_MAX], uint64_t id);

/* Returns false if `path` is not a task's path. */
bool task_path_parse(const char *path, uint64_t *ret);

/* BATCH_PATH_PREFIX/LABEL is the caller's batch, and BATCH_PATH_PREFIX/LABEL/UID that user's; only the second
 * form sets *owner. Returns 1 with *ret_label for the caller to free, 0 if `path` is not a batch's path, or
 * -ENOMEM. */
int batch_path_parse(const char *path, uid_t *owner, char **ret_label);
