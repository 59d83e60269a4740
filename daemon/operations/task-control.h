/* Kill, SetPriority and WaitReason. Loop thread only. */
#pragma once

#include "manager.h"
#include "store/task-query.h"

int task_control_kill(Registry *registry, uint64_t id, int signal, Error *error);

/* `completion` is invoked once the change is committed. */
int task_control_set_priority(Registry *registry, uint64_t id, int32_t priority, Completion completion,
                              Error *error);

/* Formats why the task has not started; `out` is empty if it has. */
void task_control_get_wait_reason(Manager *manager, const TaskRow *row, char out[static ERROR_MESSAGE_MAX]);
