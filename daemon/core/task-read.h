/* Reads one task, finished or not, from the store. Loop thread only. Both fail with NoSuchTask. */
#pragma once

#include "registry.h"
#include "store/task-query.h"
#include "store/tasks.h"

int task_read(const Registry *registry, uint64_t id, bool with_output, TaskRow *ret, Error *error);
int task_read_status(const Registry *registry, uint64_t id, TaskStatusRow *ret, Error *error);
