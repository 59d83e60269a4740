#include "task-properties.h"

#include <errno.h>
#include <string.h>

#include "basic/text.h"
#include "bus/access/rules.h"
#include "bus/connection/server.h"
#include "members.h"
#include "operations/task-control.h"
#include "task-view.h"
#include "wire/wire.h"

#define TASK_OVERHEAD_BYTES 1024 /* names, numbers and padding */

/* The state for appending one property's value. `field` is the member of `row` at the property's `offset`. */
typedef struct PropertyWriter {
    sd_bus_message *message;
    Manager *manager;
    const TaskRow *row;
    const void *field;
    char type;
} PropertyWriter;

static int append_number(const PropertyWriter *writer) {
    return sd_bus_message_append_basic(writer->message, writer->type, writer->field);
}

/* A corrupt store may hold invalid UTF-8. It is escaped, so that one row does not fail a whole ListTasks. */
static int append_text(const PropertyWriter *writer) {
    const char *text = *(char *const *)writer->field ?: "";
    char escaped[ERROR_MESSAGE_MAX];
    if (!text_is_bus_string(text, strlen(text)))
        text = text_escape(escaped, sizeof(escaped), text, strlen(text));
    return sd_bus_message_append_basic(writer->message, 's', text);
}

static int append_bytes(sd_bus_message *message, const char *text) {
    return sd_bus_message_append_array(message, 'y', text, strlen(text));
}

static int append_directory(const PropertyWriter *writer) {
    return append_bytes(writer->message, writer->row->directory ?: "");
}

size_t task_estimate_message_bytes(const TaskRow *row) {
    size_t bytes = TASK_OVERHEAD_BYTES + row->argv.size + row->result.output[STREAM_OUTPUT].size +
                   row->result.output[STREAM_ERROR].size + strlen(row->label ?: "") +
                   strlen(row->result.error ?: "") + strlen(row->directory ?: "");
    for (const char *argument = NULL; (argument = nulstr_next(&row->argv, argument));)
        bytes += ARRAY_ELEMENT_OVERHEAD_BYTES;
    return bytes;
}

static int append_argv(const PropertyWriter *writer) {
    int r = sd_bus_message_open_container(writer->message, 'a', "ay");
    for (const char *argument = NULL; r >= 0 && (argument = nulstr_next(&writer->row->argv, argument));)
        r = append_bytes(writer->message, argument);
    return r < 0 ? r : sd_bus_message_close_container(writer->message);
}

static int append_state(const PropertyWriter *writer) {
    return sd_bus_message_append_basic(writer->message, 's', task_state_names[writer->row->state]);
}

static int append_code(const PropertyWriter *writer) {
    const TaskRow *row = writer->row;
    return sd_bus_message_append(
        writer->message, "i",
        row->is_redacted ? -1 : task_get_exit_status(row->state, row->result.exit_code, row->result.signal));
}

static int append_cause(const PropertyWriter *writer) {
    TaskCause cause = task_state_is_final(writer->row->state) ? writer->row->cause : CAUSE_NONE;
    return sd_bus_message_append_basic(writer->message, 's', task_cause_names[cause]);
}

static int append_wait_reason(const PropertyWriter *writer) {
    char reason[ERROR_MESSAGE_MAX] = "";
    if (!writer->row->is_redacted)
        task_control_get_wait_reason(writer->manager, writer->row, reason);
    return sd_bus_message_append_basic(writer->message, 's', reason);
}

static int append_remaining_processes(const PropertyWriter *writer) {
    const TaskRow *row = writer->row;
    char names[ERROR_MESSAGE_MAX] = "", escaped[ERROR_MESSAGE_MAX];
    if (row->state == TASK_RUNNING && row->runner_id)
        runner_directory_get_remaining_processes(writer->manager->context.runners, row->runner_id, row->id,
                                                 names, sizeof(names));
    return sd_bus_message_append_basic(writer->message, 's',
                                       text_escape(escaped, sizeof(escaped), names, strlen(names)));
}

static int append_attached(const PropertyWriter *writer) {
    return sd_bus_message_append(writer->message, "b", writer->row->is_attached);
}

#define NUMBER(member) append_number, offsetof(TaskRow, member)
#define TEXT(member) append_text, offsetof(TaskRow, member)

/* The field of a RULE_ANYONE property must also be one that access_redact_task() keeps. */
static const struct TaskProperty {
    const char *name;
    AccessRule rule;
    const char *signature;
    int (*append)(const PropertyWriter *writer);
    size_t offset;
} properties[] = {
    {"Id", RULE_ANYONE, "t", NUMBER(id)},
    {"Executor", RULE_ANYONE, "s", TEXT(executor)},
    {"State", RULE_ANYONE, "s", append_state},
    {"Code", RULE_OWNER, "i", append_code},
    {"ExitCode", RULE_OWNER, "i", NUMBER(result.exit_code)},
    {"Signal", RULE_OWNER, "i", NUMBER(result.signal)},
    {"Cause", RULE_OWNER, "s", append_cause},
    {"Error", RULE_OWNER, "s", TEXT(result.error)},
    {"Argv", RULE_OWNER, "aay", append_argv},
    {"WorkingDirectory", RULE_OWNER, "ay", append_directory},
    {"Label", RULE_OWNER, "s", TEXT(label)},
    {"User", RULE_ANYONE, "s", TEXT(user)},
    {"Priority", RULE_ANYONE, "i", NUMBER(priority)},
    {"Attempt", RULE_OWNER, "u", NUMBER(attempt)},
    {"RetriedAs", RULE_OWNER, "t", NUMBER(retried_as)},
    {"WaitReason", RULE_OWNER, "s", append_wait_reason},
    {"SubmitTimeUSec", RULE_ANYONE, "t", NUMBER(submit_time)},
    {"StartTimeUSec", RULE_ANYONE, "t", NUMBER(start_time)},
    {"FinishTimeUSec", RULE_ANYONE, "t", NUMBER(finish_time)},
    {"FinishSequence", RULE_ANYONE, "t", NUMBER(finish_sequence)},
    {"CPUUsageUSec", RULE_OWNER, "t", NUMBER(result.cpu_usec)},
    {"MemoryPeak", RULE_OWNER, "t", NUMBER(result.memory_peak)},
    {"OutputBytes", RULE_OWNER, "t", NUMBER(result.output_bytes)},
    {"OmittedOutputBytes", RULE_OWNER, "t", NUMBER(result.omitted_output_bytes)},
    {"TerminatedProcessCount", RULE_OWNER, "u", NUMBER(result.terminated_process_count)},
    {"RemainingProcesses", RULE_OWNER, "s", append_remaining_processes},
    {"Attached", RULE_OWNER, "b", append_attached},
};

static const struct TaskProperty *find_property(const char *name) {
    for (size_t i = 0; i < ELEMENTSOF(properties); i++)
        if (strcmp(properties[i].name, name) == 0)
            return &properties[i];
    return NULL;
}

int task_properties_find_rule(const char *name) {
    const struct TaskProperty *property = find_property(name);
    return property ? (int)property->rule : -ENOENT;
}

static int append_value(sd_bus_message *message, Manager *manager, const TaskRow *row,
                        const struct TaskProperty *property) {
    return property->append(&(PropertyWriter){message, manager, row, (const char *)row + property->offset,
                                              property->signature[0]});
}

static int append_output(sd_bus_message *message, const TaskRow *row, int stream) {
    if (!task_state_is_final(row->state) || row->result.output_in_file[stream] || row->is_redacted)
        return 0;
    int r = wire_open_entry(message, stream == STREAM_OUTPUT ? "Output" : "ErrorOutput", "ay");
    if (r >= 0)
        r = sd_bus_message_append_array(message, 'y', row->result.output[stream].data,
                                        row->result.output[stream].size);
    return r < 0 ? r : wire_close_entry(message);
}

int task_append_properties(sd_bus_message *message, Manager *manager, const TaskRow *row, bool with_output) {
    int r = sd_bus_message_open_container(message, 'a', "{sv}");
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(properties); i++) {
        r = wire_open_entry(message, properties[i].name, properties[i].signature);
        if (r >= 0)
            r = append_value(message, manager, row, &properties[i]);
        if (r >= 0)
            r = wire_close_entry(message);
    }
    for (int stream = 0; r >= 0 && with_output && stream < STREAM_COUNT; stream++)
        r = append_output(message, row, stream);
    return r < 0 ? r : sd_bus_message_close_container(message);
}

static int get_property(sd_bus *bus, const char *path, const char *interface, const char *name,
                        sd_bus_message *reply, void *userdata, sd_bus_error *ret_error) {
    TaskView *view = userdata;
    const struct TaskProperty *property = find_property(name);
    if (!property)
        return -ENOENT;

    Error error = {};
    int r = task_view_load(view, &error);
    if (r >= 0 && property->append == append_argv) {
        size_t bytes = task_estimate_message_bytes(&view->row);
        r = server_announce_reply_bytes(reply, bytes, ret_error);
        if (r < 0)
            return r;
    }
    return method_make_result(r < 0 ? r : append_value(reply, view->manager, &view->row, property), &error,
                              ret_error);
}

const sd_bus_vtable *task_properties_get_vtable(void) {
    static sd_bus_vtable vtable[ELEMENTSOF(properties) + 2];
    if (vtable[0].type)
        return vtable;

    sd_bus_vtable *entry = vtable;
    *entry++ = (sd_bus_vtable)SD_BUS_VTABLE_START(0);
    for (size_t i = 0; i < ELEMENTSOF(properties); i++)
        *entry++ =
            (sd_bus_vtable)SD_BUS_PROPERTY(properties[i].name, properties[i].signature, get_property, 0, 0);
    *entry = (sd_bus_vtable)SD_BUS_VTABLE_END;
    return vtable;
}
