#include "records.h"

#include <errno.h>
#include <string.h>

#include "basic/strv.h"
#include "contract/names.h"
#include "replies.h"
#include "wire/wire.h"

typedef enum FieldType {
    FIELD_BOOLEAN,
    FIELD_INT32,
    FIELD_UINT32,
    FIELD_UINT64,
    FIELD_TEXT,
    FIELD_STATE,
    FIELD_BYTES,
    FIELD_PATH,
    FIELD_STRINGS,
    FIELD_BYTE_STRINGS,
    FIELD_NUMBERS,
    FIELD_STATE_COUNTS,
    FIELD_PARTS,
} FieldType;

static const char *const field_signatures[] = {
    [FIELD_BOOLEAN] = "b",        [FIELD_INT32] = "i",    [FIELD_UINT32] = "u",
    [FIELD_UINT64] = "t",         [FIELD_TEXT] = "s",     [FIELD_STATE] = "s",
    [FIELD_BYTES] = "ay",         [FIELD_PATH] = "ay",    [FIELD_STRINGS] = "as",
    [FIELD_BYTE_STRINGS] = "aay", [FIELD_NUMBERS] = "at", [FIELD_STATE_COUNTS] = "a{st}",
    [FIELD_PARTS] = "aa{sv}",
};

typedef struct Field {
    const char *name;
    FieldType type;
    size_t offset;
} Field;

#define TASK(name, type, member)                                                                             \
    { name, FIELD_##type, offsetof(ExecutorTaskInfo, member) }
static const Field task_fields[] = {
    TASK("Id", UINT64, id),
    TASK("Executor", TEXT, executor),
    TASK("State", STATE, state),
    TASK("Code", INT32, code),
    TASK("ExitCode", INT32, exit_code),
    TASK("Signal", INT32, signal),
    TASK("Cause", TEXT, cause),
    TASK("Error", TEXT, error),
    TASK("Argv", BYTE_STRINGS, argv),
    TASK("WorkingDirectory", PATH, working_directory),
    TASK("Label", TEXT, label),
    TASK("User", TEXT, user),
    TASK("Priority", INT32, priority),
    TASK("Attempt", UINT32, attempt),
    TASK("RetriedAs", UINT64, retried_as),
    TASK("WaitReason", TEXT, wait_reason),
    TASK("SubmitTimeUSec", UINT64, submit_time_usec),
    TASK("StartTimeUSec", UINT64, start_time_usec),
    TASK("FinishTimeUSec", UINT64, finish_time_usec),
    TASK("FinishSequence", UINT64, finish_sequence),
    TASK("CPUUsageUSec", UINT64, cpu_usage_usec),
    TASK("MemoryPeak", UINT64, memory_peak),
    TASK("OutputBytes", UINT64, output_bytes),
    TASK("OmittedOutputBytes", UINT64, omitted_output_bytes),
    TASK("TerminatedProcessCount", UINT32, terminated_process_count),
    TASK("RemainingProcesses", TEXT, remaining_processes),
    TASK("Attached", BOOLEAN, attached),
    TASK("Output", BYTES, output),
    TASK("ErrorOutput", BYTES, error_output),
    {},
};

#define EXECUTOR(name, type, member)                                                                         \
    { name, FIELD_##type, offsetof(ExecutorInfo, member) }
static const Field executor_fields[] = {
    EXECUTOR("Name", TEXT, name),
    EXECUTOR("RunState", TEXT, run_state),
    EXECUTOR("Paused", BOOLEAN, paused),
    EXECUTOR("PoolSize", UINT32, pool_size),
    EXECUTOR("LargestPoolSize", UINT32, largest_pool_size),
    EXECUTOR("ActiveCount", UINT32, active_count),
    EXECUTOR("QueueSize", UINT32, queue_size),
    EXECUTOR("WaitingCount", UINT32, waiting_count),
    EXECUTOR("TaskCount", UINT64, task_count),
    EXECUTOR("CompletedTaskCount", UINT64, completed_task_count),
    EXECUTOR("RejectedCount", UINT64, rejected_count),
    EXECUTOR("WorkerError", TEXT, worker_error),
    {},
};

#define SERVICE(name, type, member)                                                                          \
    { name, FIELD_##type, offsetof(ExecutorServiceInfo, member) }
static const Field service_fields[] = {
    SERVICE("Version", TEXT, version),
    SERVICE("DirectAddress", TEXT, direct_address),
    SERVICE("ProcessId", UINT32, process_id),
    SERVICE("StorageError", TEXT, storage_error),
    SERVICE("ConfigurationErrors", STRINGS, configuration_errors),
    SERVICE("ConfigurationWarnings", STRINGS, configuration_warnings),
    {},
};

#define METRIC(name, type, member)                                                                           \
    { name, FIELD_##type, offsetof(ExecutorMetrics, member) }
static const Field metrics_fields[] = {
    METRIC("Finished", STATE_COUNTS, finished),
    METRIC("BucketBoundsUSec", NUMBERS, bucket_bounds_usec),
    METRIC("QueueWaitBuckets", NUMBERS, queue_wait_buckets),
    METRIC("RunTimeBuckets", NUMBERS, run_time_buckets),
    METRIC("QueueWaitSumUSec", UINT64, queue_wait_sum_usec),
    METRIC("RunTimeSumUSec", UINT64, run_time_sum_usec),
    {},
};

#define PART(name, type, member)                                                                             \
    { name, FIELD_##type, offsetof(ExecutorPartInfo, member) }
static const Field part_fields[] = {
    PART("Id", UINT64, id),
    PART("Executor", TEXT, executor),
    PART("Template", BYTE_STRINGS, command_template),
    PART("Columns", BYTE_STRINGS, columns),
    PART("ItemsPerTask", UINT32, items_per_task),
    PART("Key", UINT64, key),
    PART("ItemCount", UINT64, item_count),
    PART("PendingCount", UINT64, pending_count),
    PART("SkippedCount", UINT64, skipped_count),
    PART("NextSequenceNumber", UINT64, next_sequence_number),
    PART("Counts", STATE_COUNTS, counts),
    PART("InputComplete", BOOLEAN, input_complete),
    PART("HasWriter", BOOLEAN, has_writer),
    PART("StopCause", TEXT, stop_cause),
    {},
};

#define BATCH(name, type, member)                                                                            \
    { name, FIELD_##type, offsetof(ExecutorBatchInfo, member) }
static const Field batch_fields[] = {
    BATCH("Label", TEXT, label),
    BATCH("User", TEXT, user),
    BATCH("UID", UINT32, uid),
    BATCH("Total", UINT64, total),
    BATCH("Counts", STATE_COUNTS, counts),
    BATCH("PendingCount", UINT64, pending_count),
    BATCH("DeletedCount", UINT64, deleted_count),
    BATCH("InputComplete", BOOLEAN, input_complete),
    BATCH("HasWriter", BOOLEAN, has_writer),
    BATCH("EstimatedRemainingUSec", UINT64, estimated_remaining_usec),
    BATCH("StartTimeUSec", UINT64, start_time_usec),
    BATCH("FinishTimeUSec", UINT64, finish_time_usec),
    BATCH("FinishSequence", UINT64, finish_sequence),
    BATCH("ItemsPerHour", UINT64, items_per_hour),
    BATCH("Parts", PARTS, parts),
    {},
};

static char *const empty_strv[] = {NULL};

typedef struct RecordReader {
    Request *request;
    const Field *fields;
    const Field *expected; /* properties mostly come in the table's order */
    void *record;
    ExecutorSetting *settings; /* of an executor */
} RecordReader;

static int read_string(sd_bus_message *message, FieldType type, ExecutorBytes *string) {
    if (type == FIELD_BYTE_STRINGS)
        return sd_bus_message_read_array(message, 'y', &string->data, &string->size);
    int r = sd_bus_message_read_basic(message, 's', &string->data);
    if (r > 0)
        string->size = strlen(string->data);
    return r;
}

static int read_strv(Request *request, sd_bus_message *message, FieldType type, char *const **ret) {
    _cleanup_(buffer_clear) Buffer nulstr = {};
    ExecutorBytes string;
    int r = sd_bus_message_enter_container(message, 'a', field_signatures[type] + 1);
    while (r >= 0 && (r = read_string(message, type, &string)) > 0)
        r = nulstr_append(&nulstr, string.data, string.size);
    if (r < 0)
        return r;
    *ret = request_copy_nulstr(request, nulstr.data, nulstr.size);
    return *ret ? sd_bus_message_exit_container(message) : -ENOMEM;
}

static int read_records(Request *request, sd_bus_message *message, const Field *fields, LayoutIndex index,
                        const void **ret, size_t *ret_count);

static int read_parts(Request *request, sd_bus_message *message, ExecutorBatchInfo *batch) {
    return read_records(request, message, part_fields, LAYOUT_PART_INFO, (const void **)&batch->parts,
                        &batch->n_parts);
}

static int read_field(Request *request, sd_bus_message *message, FieldType type, void *member) {
    ExecutorBytes bytes = {};
    const char *text = "";
    int r, flag = 0;

    switch (type) {
    case FIELD_BOOLEAN:
        r = sd_bus_message_read_basic(message, 'b', &flag);
        *(bool *)member = flag;
        return r;
    case FIELD_STATE:
        r = sd_bus_message_read_basic(message, 's', &text);
        r = r < 0 ? r : task_state_from_bus(text);
        *(ExecutorTaskState *)member = r < 0 ? EXECUTOR_TASK_LOST : (ExecutorTaskState)r;
        return r;
    case FIELD_BYTES:
        r = sd_bus_message_read_array(message, 'y', &bytes.data, &bytes.size);
        *(ExecutorBytes *)member = (ExecutorBytes){bytes.size > 0 ? bytes.data : "", bytes.size};
        return r;
    case FIELD_PATH:
        r = sd_bus_message_read_array(message, 'y', &bytes.data, &bytes.size);
        *(char **)member = request_copy(request, bytes.data, bytes.size);
        return *(char **)member ? r : -ENOMEM;
    case FIELD_STRINGS:
    case FIELD_BYTE_STRINGS:
        return read_strv(request, message, type, member);
    case FIELD_NUMBERS:
        return read_numbers(message, member);
    case FIELD_STATE_COUNTS:
        return read_state_counts(message, member);
    case FIELD_PARTS:
        return read_parts(request, message, CONTAINER_OF(member, ExecutorBatchInfo, parts));
    default:
        return sd_bus_message_read_basic(message, field_signatures[type][0], member);
    }
}

static int read_setting_value(Request *request, sd_bus_message *message, SettingId id,
                              ExecutorSetting *setting) {
    _cleanup_(settings_clear) Settings settings = {};
    _cleanup_(buffer_clear) Buffer text = {}, nulstr = {};
    const SettingValue *value = &settings.values[id];
    Error error = {};
    int r = wire_read_setting(message, id, &settings, &error);
    if (r >= 0)
        r = setting_format(&text, id, value);
    if (r >= 0)
        r = strv_append_to_nulstr(value->strv, &nulstr);
    if (r < 0)
        return r;

    setting->number = value->number;
    setting->text = request_copy(request, text.data, text.size);
    setting->words = request_copy_nulstr(request, nulstr.data, nulstr.size);
    return setting->text && setting->words ? 0 : -ENOMEM;
}

static int find_setting(const char *name) {
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        if (strcmp(setting_table[id].name, name) == 0)
            return (int)id;
    return -1;
}

static int read_origins(sd_bus_message *message, ExecutorSetting *settings) {
    const char *name, *origin;
    int r = sd_bus_message_enter_container(message, 'a', "{ss}");
    while (r >= 0 && (r = sd_bus_message_read(message, "{ss}", &name, &origin)) > 0) {
        int id = find_setting(name);
        if (id >= 0)
            settings[id].origin = origin;
    }
    return r < 0 ? r : sd_bus_message_exit_container(message);
}

static const Field *find_field(RecordReader *reader, const char *name) {
    if (reader->expected->name && strcmp(reader->expected->name, name) == 0)
        return reader->expected;
    for (const Field *field = reader->fields; field->name; field++)
        if (strcmp(field->name, name) == 0)
            return field;
    return NULL;
}

static int read_entry(sd_bus_message *message, const char *name, const char *signature, void *userdata,
                      Error *error) {
    RecordReader *reader = userdata;
    const Field *field = find_field(reader, name);
    if (field) {
        reader->expected = field + 1;
        return read_field(reader->request, message, field->type, (char *)reader->record + field->offset);
    }
    if (reader->settings && strcmp(name, "Origins") == 0)
        return read_origins(message, reader->settings);
    int id = reader->settings ? find_setting(name) : -1;
    return id < 0 ? sd_bus_message_skip(message, signature)
                  : read_setting_value(reader->request, message, id, &reader->settings[id]);
}

static int read_record(Request *request, sd_bus_message *message, const Field *fields, void *record,
                       ExecutorSetting *settings) {
    if (!record)
        return -ENOMEM;
    for (const Field *field = fields; field->name; field++) {
        void *member = (char *)record + field->offset;
        if (field->type == FIELD_TEXT || field->type == FIELD_PATH)
            *(const char **)member = "";
        else if (field->type == FIELD_STRINGS || field->type == FIELD_BYTE_STRINGS)
            *(char *const **)member = empty_strv;
    }

    RecordReader reader = {request, fields, fields, record, settings};
    Error error = {};
    return wire_read_dictionary(message, read_entry, &reader, &error);
}

/* Compacts `records` in place from this library's struct size to the program's. */
static void pack_records(const Request *request, LayoutIndex index, char *records, size_t count) {
    size_t size = executor_client_get_layout()[index], stride = request->layout->sizes[index];
    for (size_t i = 1; stride < size && i < count; i++)
        memmove(records + i * stride, records + i * size, stride);
}

static const void *copy_records_to_reply(Request *request, Buffer *records, LayoutIndex index) {
    request->reply.count = records->size / executor_client_get_layout()[index];
    if (records->data)
        pack_records(request, index, records->data, request->reply.count);
    return request_copy(request, records->data, records->size);
}

int read_task(Request *request, sd_bus_message *message) {
    ExecutorTaskInfo *task = request_allocate(request, sizeof(*task));
    request->reply.tasks = task;
    request->reply.count = 1;
    return read_record(request, message, task_fields, task, NULL);
}

/* Reads an aa{sv}. */
static int read_records(Request *request, sd_bus_message *message, const Field *fields, LayoutIndex index,
                        const void **ret, size_t *ret_count) {
    _cleanup_(buffer_clear) Buffer records = {};
    size_t size = executor_client_get_layout()[index];
    int r = sd_bus_message_enter_container(message, 'a', "a{sv}");
    while (r >= 0 && (r = sd_bus_message_at_end(message, false)) == 0) {
        if (buffer_reserve(&records, size) < 0)
            return -ENOMEM;
        r = read_record(request, message, fields, memset(records.data + records.size, 0, size), NULL);
        records.size += size;
    }
    if (r < 0)
        return r;
    *ret = copy_records_to_reply(request, &records, index);
    *ret_count = records.size / size;
    return *ret ? sd_bus_message_exit_container(message) : -ENOMEM;
}

int read_tasks(Request *request, sd_bus_message *message) {
    return read_records(request, message, task_fields, LAYOUT_TASK_INFO, (const void **)&request->reply.tasks,
                        &(size_t){0});
}

int read_batch_info(Request *request, sd_bus_message *message) {
    ExecutorBatchInfo *batch = request_allocate(request, sizeof(*batch));
    int r = read_record(request, message, batch_fields, batch, NULL);
    request->reply.batches = batch;
    request->reply.count = 1;
    return r;
}

int read_batch_infos(Request *request, sd_bus_message *message) {
    return read_records(request, message, batch_fields, LAYOUT_BATCH_INFO,
                        (const void **)&request->reply.batches, &(size_t){0});
}

static int read_result(Request *request, sd_bus_message *message, ExecutorItemResult *result) {
    const char *state = "";
    uint32_t inline_streams = 0;
    int is_deleted = 0;
    int r = sd_bus_message_read(message, "tt", &result->part, &result->index);
    if (r >= 0)
        r = read_strv(request, message, FIELD_BYTE_STRINGS, &result->fields);
    if (r >= 0)
        r = sd_bus_message_read(message, RESULT_OUTCOME_MEMBERS, &result->first_index, &result->item_count,
                                &result->id, &is_deleted, &state, &result->code, &result->signal,
                                &result->cause, &result->error, &result->attempt, &result->submit_time_usec,
                                &result->start_time_usec, &result->finish_time_usec, &result->finish_sequence,
                                &result->cpu_usage_usec, &result->memory_peak, &result->output_bytes,
                                &result->omitted_output_bytes, &inline_streams);
    if (r >= 0)
        r = read_field(request, message, FIELD_BYTES, &result->output);
    if (r >= 0)
        r = read_field(request, message, FIELD_BYTES, &result->error_output);
    if (r >= 0)
        r = task_state_from_bus(state);
    if (r < 0)
        return r;

    result->state = (ExecutorTaskState)r;
    result->is_deleted = is_deleted;
    if (!(inline_streams & 1))
        result->output.data = NULL;
    if (!(inline_streams & 2))
        result->error_output.data = NULL;
    return sd_bus_message_exit_container(message);
}

int read_results(Request *request, sd_bus_message *message) {
    _cleanup_(buffer_clear) Buffer results = {};
    int r = sd_bus_message_enter_container(message, 'a', "(" RESULT_MEMBERS ")");
    while (r >= 0 && (r = sd_bus_message_enter_container(message, 'r', RESULT_MEMBERS)) > 0) {
        ExecutorItemResult result = {};
        r = read_result(request, message, &result);
        if (r >= 0)
            r = buffer_append(&results, &result, sizeof(result));
    }
    if (r >= 0)
        r = sd_bus_message_exit_container(message);
    if (r < 0)
        return r;
    request->reply.results = copy_records_to_reply(request, &results, LAYOUT_ITEM_RESULT);
    return request->reply.results ? read_reached(request, message) : -ENOMEM;
}

static ExecutorSetting make_empty_setting(SettingId id) {
    return (ExecutorSetting){.key = setting_table[id].key, .text = "", .origin = "", .words = empty_strv};
}

static int read_executor_record(Request *request, sd_bus_message *message, ExecutorInfo *info) {
    ExecutorSetting *settings = request_allocate(request, SETTING_COUNT * sizeof(*settings));
    if (!info || !settings)
        return -ENOMEM;
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        settings[id] = make_empty_setting(id);
    *info = (ExecutorInfo){.settings = settings, .n_settings = SETTING_COUNT};
    int r = read_record(request, message, executor_fields, info, settings);
    pack_records(request, LAYOUT_SETTING, (char *)settings, SETTING_COUNT);
    return r;
}

int read_executor(Request *request, sd_bus_message *message) {
    ExecutorInfo *info = request_allocate(request, sizeof(*info));
    request->reply.executors = info;
    request->reply.count = 1;
    return read_executor_record(request, message, info);
}

static int read_interface(Request *request, sd_bus_message *message, Buffer *executors) {
    const char *interface;
    int r = sd_bus_message_read_basic(message, 's', &interface);
    if (r <= 0 || strcmp(interface, EXECUTOR_INTERFACE) != 0)
        return r < 0 ? r : sd_bus_message_skip(message, "a{sv}");
    ExecutorInfo info;
    r = read_executor_record(request, message, &info);
    return r < 0 ? r : buffer_append(executors, &info, sizeof(info));
}

static int read_object(Request *request, sd_bus_message *message, Buffer *executors) {
    int r = sd_bus_message_skip(message, "o");
    if (r >= 0)
        r = sd_bus_message_enter_container(message, 'a', "{sa{sv}}");
    while (r >= 0 && (r = sd_bus_message_enter_container(message, 'e', "sa{sv}")) > 0) {
        r = read_interface(request, message, executors);
        if (r >= 0)
            r = sd_bus_message_exit_container(message);
    }
    return r < 0 ? r : sd_bus_message_exit_container(message);
}

static int compare_executors(const void *a, const void *b) {
    return strcmp(((const ExecutorInfo *)a)->name, ((const ExecutorInfo *)b)->name);
}

int read_executors(Request *request, sd_bus_message *message) {
    _cleanup_(buffer_clear) Buffer executors = {};
    int r = sd_bus_message_enter_container(message, 'a', "{oa{sa{sv}}}");
    while (r >= 0 && (r = sd_bus_message_enter_container(message, 'e', "oa{sa{sv}}")) > 0) {
        r = read_object(request, message, &executors);
        if (r >= 0)
            r = sd_bus_message_exit_container(message);
    }
    if (r < 0)
        return r;
    if (executors.data)
        qsort(executors.data, executors.size / sizeof(ExecutorInfo), sizeof(ExecutorInfo), compare_executors);
    request->reply.executors = copy_records_to_reply(request, &executors, LAYOUT_EXECUTOR_INFO);
    return request->reply.executors ? 0 : -ENOMEM;
}

int read_setting(Request *request, sd_bus_message *message) {
    ExecutorSetting *setting = request_allocate(request, sizeof(*setting));
    if (!setting)
        return -ENOMEM;
    *setting = make_empty_setting(request->setting);
    request->reply.setting = setting;
    int r = sd_bus_message_enter_container(message, 'v', setting_get_signature(request->setting));
    return r < 0 ? r : read_setting_value(request, message, request->setting, setting);
}

int read_service(Request *request, sd_bus_message *message) {
    ExecutorServiceInfo *service = request_allocate(request, sizeof(*service));
    request->reply.service = service;
    return read_record(request, message, service_fields, service, NULL);
}

int read_metrics(Request *request, sd_bus_message *message) {
    ExecutorMetrics *metrics = request_allocate(request, sizeof(*metrics));
    request->reply.metrics = metrics;
    return read_record(request, message, metrics_fields, metrics, NULL);
}
