/* The methods that select tasks with a filter: ListTasks, CountTasks, CancelTasks, HoldTasks, ReleaseTasks
 * and Clean, of one executor or of the manager, and the manager's CountDeletedTasks. */
#pragma once

#include "contract/task-state.h"
#include "members.h"

int method_list_executor_tasks(sd_bus_message *call, void *pool, sd_bus_error *ret_error);
int method_count_executor_tasks(sd_bus_message *call, void *pool, sd_bus_error *ret_error);
int method_cancel_executor_tasks(sd_bus_message *call, void *pool, sd_bus_error *ret_error);
int method_hold_executor_tasks(sd_bus_message *call, void *pool, sd_bus_error *ret_error);
int method_release_executor_tasks(sd_bus_message *call, void *pool, sd_bus_error *ret_error);
int method_clean_executor_tasks(sd_bus_message *call, void *pool, sd_bus_error *ret_error);

int method_list_all_tasks(sd_bus_message *call, void *manager, sd_bus_error *ret_error);
int method_count_all_tasks(sd_bus_message *call, void *manager, sd_bus_error *ret_error);
int method_cancel_all_tasks(sd_bus_message *call, void *manager, sd_bus_error *ret_error);
int method_hold_all_tasks(sd_bus_message *call, void *manager, sd_bus_error *ret_error);
int method_release_all_tasks(sd_bus_message *call, void *manager, sd_bus_error *ret_error);
int method_clean_all_tasks(sd_bus_message *call, void *manager, sd_bus_error *ret_error);
int method_count_deleted_tasks(sd_bus_message *call, void *manager, sd_bus_error *ret_error);

/* The vtable entries that Executor1 and Manager1 share. */
#define SELECTION_METHODS(list_handler, count_handler, cancel_handler, hold_handler, release_handler,        \
                          clean_handler)                                                                     \
    SD_BUS_METHOD_WITH_ARGS("ListTasks", SD_BUS_ARGS("a{sv}", filter), SD_BUS_RESULT("aa{sv}", tasks),       \
                            list_handler, METHOD_FLAGS),                                                     \
        SD_BUS_METHOD_WITH_ARGS("CountTasks", SD_BUS_ARGS("a{sv}", filter), SD_BUS_RESULT("a{st}", counts),  \
                                count_handler, METHOD_FLAGS),                                                \
        SD_BUS_METHOD_WITH_ARGS("CancelTasks", SD_BUS_ARGS("a{sv}", filter), SD_BUS_RESULT("t", count),      \
                                cancel_handler, METHOD_FLAGS),                                               \
        SD_BUS_METHOD_WITH_ARGS("HoldTasks", SD_BUS_ARGS("a{sv}", filter), SD_BUS_RESULT("t", count),        \
                                hold_handler, METHOD_FLAGS),                                                 \
        SD_BUS_METHOD_WITH_ARGS("ReleaseTasks", SD_BUS_ARGS("a{sv}", filter), SD_BUS_RESULT("t", count),     \
                                release_handler, METHOD_FLAGS),                                              \
        SD_BUS_METHOD_WITH_ARGS("Clean", SD_BUS_ARGS("a{sv}", filter), SD_BUS_RESULT("t", count),            \
                                clean_handler, METHOD_FLAGS)

/* Appends an a{st} of the nonzero `counts`. */
int append_state_counts(sd_bus_message *message, const uint64_t counts[static TASK_STATE_COUNT]);
