/* The task rows of `tasks`, `status` and `top`. */
#pragma once

#include "executor-client.h"
#include "format/table.h"

extern const Column task_columns[];

/* `with_executor` fills the EXECUTOR column, and `with_reason` the WHY column. */
void table_add_task(Table *table, const ExecutorTaskInfo *task, bool with_executor, bool with_reason);
