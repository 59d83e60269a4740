/* Converts tasks, batches, executors and the service to JSON. Members have the names of the bus properties,
 * and "infinity" is null. A new property is one row of a table in json-records.c. The caller owns each
 * result. */
#pragma once

#include <json-c/json_object.h>

#include "executor-client.h"

json_object *json_from_task(const ExecutorTaskInfo *task);
json_object *json_from_batch(const ExecutorBatchInfo *batch);
json_object *json_from_executor(const ExecutorInfo *executor);
json_object *json_from_executors(const ExecutorReply *reply);
json_object *json_from_service(const ExecutorServiceInfo *service);
json_object *json_from_state_counts(const uint64_t counts[static EXECUTOR_TASK_STATE_COUNT]);

/* An `id` of 0, for a command that ran under caller-runs, becomes null. */
json_object *json_from_result(uint64_t id, ExecutorTaskState state, int code);
