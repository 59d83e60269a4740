#include "json-records.h"

#include <stddef.h>
#include <string.h>

#include "contract/settings.h"
#include "json.h"

/* One member of a JSON object, and the struct field that it comes from. A table ends with an empty row. */
typedef struct JsonProperty {
    const char *name;
    size_t offset;
    json_object *(*convert)(const void *field);
} JsonProperty;

static json_object *convert_bool(const void *field) {
    return json_from_bool(*(const bool *)field);
}

static json_object *convert_int32(const void *field) {
    return json_from_int64(*(const int32_t *)field);
}

static json_object *convert_uint32(const void *field) {
    return json_from_uint64(*(const uint32_t *)field);
}

static json_object *convert_uint64(const void *field) {
    return json_from_uint64(*(const uint64_t *)field);
}

static json_object *convert_string(const void *field) {
    return json_from_string(*(const char *const *)field);
}

static json_object *convert_strv(const void *field) {
    return json_from_strv(*(char *const *const *)field);
}

static json_object *convert_task_state(const void *field) {
    return json_from_string(executor_task_state_name(*(const ExecutorTaskState *)field));
}

static json_object *convert_state_counts(const void *field) {
    return json_from_state_counts(field);
}

static json_object *convert_estimate(const void *field) {
    return *(const uint64_t *)field == EXECUTOR_CLIENT_FOREVER ? NULL : convert_uint64(field);
}

/* clang-format off */
#define GET_CONVERTER(value) _Generic(value, \
    bool: convert_bool, \
    int32_t: convert_int32, \
    uint32_t: convert_uint32, \
    uint64_t: convert_uint64, \
    const char *: convert_string, \
    char *const *: convert_strv)
#define PROPERTY(Record, name, field) {name, offsetof(Record, field), GET_CONVERTER((Record){}.field)}
/* clang-format on */

#define TASK_PROPERTY(name, field) PROPERTY(ExecutorTaskInfo, name, field)
#define BATCH_PROPERTY(name, field) PROPERTY(ExecutorBatchInfo, name, field)
#define PART_PROPERTY(name, field) PROPERTY(ExecutorPartInfo, name, field)
#define EXECUTOR_PROPERTY(name, field) PROPERTY(ExecutorInfo, name, field)
#define SERVICE_PROPERTY(name, field) PROPERTY(ExecutorServiceInfo, name, field)

static const JsonProperty task_properties[] = {
    TASK_PROPERTY("Id", id),
    TASK_PROPERTY("Executor", executor),
    {"State", offsetof(ExecutorTaskInfo, state), convert_task_state},
    TASK_PROPERTY("Code", code),
    TASK_PROPERTY("ExitCode", exit_code),
    TASK_PROPERTY("Signal", signal),
    TASK_PROPERTY("Cause", cause),
    TASK_PROPERTY("Error", error),
    TASK_PROPERTY("Argv", argv),
    TASK_PROPERTY("WorkingDirectory", working_directory),
    TASK_PROPERTY("Label", label),
    TASK_PROPERTY("User", user),
    TASK_PROPERTY("Priority", priority),
    TASK_PROPERTY("Attempt", attempt),
    TASK_PROPERTY("RetriedAs", retried_as),
    TASK_PROPERTY("WaitReason", wait_reason),
    TASK_PROPERTY("SubmitTimeUSec", submit_time_usec),
    TASK_PROPERTY("StartTimeUSec", start_time_usec),
    TASK_PROPERTY("FinishTimeUSec", finish_time_usec),
    TASK_PROPERTY("FinishSequence", finish_sequence),
    TASK_PROPERTY("CPUUsageUSec", cpu_usage_usec),
    TASK_PROPERTY("MemoryPeak", memory_peak),
    TASK_PROPERTY("OutputBytes", output_bytes),
    TASK_PROPERTY("OmittedOutputBytes", omitted_output_bytes),
    TASK_PROPERTY("TerminatedProcessCount", terminated_process_count),
    TASK_PROPERTY("Attached", attached),
    TASK_PROPERTY("RemainingProcesses", remaining_processes),
    {},
};

static const JsonProperty batch_properties[] = {
    BATCH_PROPERTY("Label", label),
    BATCH_PROPERTY("User", user),
    BATCH_PROPERTY("Total", total),
    {"Counts", offsetof(ExecutorBatchInfo, counts), convert_state_counts},
    BATCH_PROPERTY("PendingCount", pending_count),
    BATCH_PROPERTY("DeletedCount", deleted_count),
    BATCH_PROPERTY("InputComplete", input_complete),
    BATCH_PROPERTY("HasWriter", has_writer),
    {"EstimatedRemainingUSec", offsetof(ExecutorBatchInfo, estimated_remaining_usec), convert_estimate},
    BATCH_PROPERTY("ItemsPerHour", items_per_hour),
    BATCH_PROPERTY("StartTimeUSec", start_time_usec),
    BATCH_PROPERTY("FinishTimeUSec", finish_time_usec),
    {},
};

static const JsonProperty part_properties[] = {
    PART_PROPERTY("Id", id),
    PART_PROPERTY("Executor", executor),
    PART_PROPERTY("Template", command_template),
    PART_PROPERTY("Columns", columns),
    PART_PROPERTY("ItemCount", item_count),
    {"Counts", offsetof(ExecutorPartInfo, counts), convert_state_counts},
    PART_PROPERTY("InputComplete", input_complete),
    {},
};

static const JsonProperty executor_properties[] = {
    EXECUTOR_PROPERTY("Name", name),
    EXECUTOR_PROPERTY("RunState", run_state),
    EXECUTOR_PROPERTY("Paused", paused),
    EXECUTOR_PROPERTY("PoolSize", pool_size),
    EXECUTOR_PROPERTY("LargestPoolSize", largest_pool_size),
    EXECUTOR_PROPERTY("ActiveCount", active_count),
    EXECUTOR_PROPERTY("QueueSize", queue_size),
    EXECUTOR_PROPERTY("WaitingCount", waiting_count),
    EXECUTOR_PROPERTY("TaskCount", task_count),
    EXECUTOR_PROPERTY("CompletedTaskCount", completed_task_count),
    EXECUTOR_PROPERTY("RejectedCount", rejected_count),
    EXECUTOR_PROPERTY("WorkerError", worker_error),
    {},
};

static const JsonProperty service_properties[] = {
    SERVICE_PROPERTY("Version", version),
    SERVICE_PROPERTY("ProcessId", process_id),
    SERVICE_PROPERTY("DirectAddress", direct_address),
    SERVICE_PROPERTY("StorageError", storage_error),
    SERVICE_PROPERTY("ConfigurationErrors", configuration_errors),
    SERVICE_PROPERTY("ConfigurationWarnings", configuration_warnings),
    {},
};

static json_object *json_from_record(const JsonProperty *properties, const void *record) {
    json_object *object = json_new_object();
    for (const JsonProperty *property = properties; property->name; property++)
        json_set(object, property->name, property->convert((const char *)record + property->offset));
    return object;
}

json_object *json_from_task(const ExecutorTaskInfo *task) {
    return json_from_record(task_properties, task);
}

json_object *json_from_batch(const ExecutorBatchInfo *batch) {
    json_object *parts = json_new_array();
    for (size_t i = 0; i < batch->n_parts; i++)
        json_append(parts, json_from_record(part_properties, &batch->parts[i]));
    return json_set(json_from_record(batch_properties, batch), "Parts", parts);
}

json_object *json_from_service(const ExecutorServiceInfo *service) {
    return json_from_record(service_properties, service);
}

json_object *json_from_result(uint64_t id, ExecutorTaskState state, int code) {
    json_object *object = json_set(json_new_object(), "Id", id > 0 ? json_from_uint64(id) : NULL);
    json_set(object, "State", json_from_string(executor_task_state_name(state)));
    return json_set(object, "Code", json_from_int64(code));
}

static json_object *json_from_setting(SettingType type, const ExecutorSetting *setting) {
    switch (type) {
    case SETTING_TYPE_BOOLEAN:
        return json_from_bool(setting->number);
    case SETTING_TYPE_INTEGER:
        return json_from_int64((int64_t)setting->number);
    case SETTING_TYPE_CHOICE:
    case SETTING_TYPE_TEXT:
        return json_from_string(setting->text);
    case SETTING_TYPE_STRV:
        return json_from_strv(setting->words);
    default:
        return strcmp(setting->text, "infinity") == 0 ? NULL : json_from_uint64(setting->number);
    }
}

json_object *json_from_executor(const ExecutorInfo *executor) {
    json_object *object = json_from_record(executor_properties, executor), *origins = json_new_object();
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        const ExecutorSetting *setting = &executor->settings[id];
        json_set(object, setting_table[id].name, json_from_setting(setting_table[id].type, setting));
        json_set(origins, setting_table[id].name, json_from_string(setting->origin));
    }
    return json_set(object, "Origins", origins);
}

json_object *json_from_executors(const ExecutorReply *reply) {
    json_object *array = json_new_array();
    for (size_t i = 0; i < reply->count; i++)
        json_append(array, json_from_executor(&reply->executors[i]));
    return array;
}

json_object *json_from_state_counts(const uint64_t counts[static EXECUTOR_TASK_STATE_COUNT]) {
    json_object *object = json_new_object();
    for (ExecutorTaskState state = 0; state < EXECUTOR_TASK_STATE_COUNT; state++)
        json_set(object, executor_task_state_name(state), json_from_uint64(counts[state]));
    return object;
}
