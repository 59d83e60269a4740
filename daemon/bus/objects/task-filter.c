#include "task-filter.h"

#include <errno.h>
#include <string.h>

#include "arguments.h"
#include "basic/text.h"
#include "wire/wire.h"

int read_state_set(sd_bus_message *call, void *states, Error *error) {
    const char *name;
    int r = sd_bus_message_enter_container(call, 'a', "s");
    while (r >= 0 && (r = sd_bus_message_read_basic(call, 's', &name)) > 0) {
        int state = text_lookup(task_state_names, TASK_STATE_COUNT, name);
        if (state < 0)
            return error_set(error, ERROR_INVALID_ARGS,
                             "'%.80s' is not a state; they are waiting, queued, running, succeeded, failed, "
                             "timed-out, cancelled, discarded and lost.",
                             name);
        *(unsigned *)states |= 1U << state;
    }
    return r < 0 ? r : sd_bus_message_exit_container(call);
}

static int read_states(sd_bus_message *call, TaskFilter *filter, Error *error) {
    return read_state_set(call, &filter->states, error);
}

static int read_label(sd_bus_message *call, TaskFilter *filter, Error *error) {
    const char *label;
    int r = sd_bus_message_read_basic(call, 's', &label);
    if (r >= 0)
        r = check_label_length("Label", label, error);
    if (r < 0)
        return r;
    free(filter->label);
    filter->label = strdup(label);
    return filter->label ? 0 : -ENOMEM;
}

static int read_ids(sd_bus_message *call, TaskFilter *filter, Error *error) {
    filter->by_ids = true;
    return read_limited_array(call, 't', "Ids", LIST_PAGE_MAX, &filter->ids, error);
}

static int read_executor(sd_bus_message *call, TaskFilter *filter, Error *error) {
    const char *name;
    int r = sd_bus_message_read_basic(call, 's', &name);
    if (r >= 0)
        r = executor_name_check(name, error);
    if (r < 0)
        return r;
    free(filter->executor);
    filter->executor = strdup(name);
    return filter->executor ? 0 : -ENOMEM;
}

/* The tasks that a key can select. */
typedef enum FilterScope {
    SCOPE_STORED = 1 << 0,
    SCOPE_DELETED = 1 << 1,
} FilterScope;

#define FIELD(member) offsetof(TaskFilter, member)

static const struct FilterKey {
    const char *name, *signature;
    unsigned scopes;
    int (*read)(sd_bus_message *call, TaskFilter *filter, Error *error);
    size_t offset;      /* of the field for a number or boolean, if there is no `read` */
    size_t flag_offset; /* of a bool that is set when the key is given, or 0 */
} keys[] = {
    {"States", "as", SCOPE_STORED | SCOPE_DELETED, read_states},
    {"Label", "s", SCOPE_STORED | SCOPE_DELETED, read_label},
    {"Executor", "s", SCOPE_DELETED, read_executor},
    {"Ids", "at", SCOPE_STORED, read_ids},
    {"Retried", "b", SCOPE_STORED, NULL, FIELD(retried), FIELD(by_retried)},
    {"AfterId", "t", SCOPE_STORED, NULL, FIELD(after_id)},
    {"BeforeId", "t", SCOPE_STORED, NULL, FIELD(before_id), FIELD(by_before_id)},
    {"FinishedAfter", "t", SCOPE_STORED, NULL, FIELD(finished_after), FIELD(by_sequence)},
    {"Limit", "u", SCOPE_STORED, NULL, FIELD(limit)},
    {"Reverse", "b", SCOPE_STORED, NULL, FIELD(reverse)},
    {"WithOutput", "b", SCOPE_STORED, NULL, FIELD(with_output)},
};

static const struct FilterKey *find_key(const char *name, FilterScope scope) {
    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        if ((keys[i].scopes & scope) && strcmp(keys[i].name, name) == 0)
            return &keys[i];
    return NULL;
}

static int read_value(sd_bus_message *call, const struct FilterKey *key, const char *signature,
                      TaskFilter *filter, Error *error) {
    int r = wire_expect_type(key->name, signature, key->signature, error);
    if (r < 0 || key->read)
        return r < 0 ? r : key->read(call, filter, error);

    void *field = (char *)filter + key->offset;
    if (key->flag_offset)
        *(bool *)((char *)filter + key->flag_offset) = true;
    if (signature[0] != 'b')
        return sd_bus_message_read_basic(call, signature[0], field);

    int flag = 0;
    r = sd_bus_message_read_basic(call, 'b', &flag);
    *(bool *)field = flag;
    return r;
}

static int read_stored_entry(sd_bus_message *call, const char *name, const char *signature, void *filter,
                             Error *error) {
    const struct FilterKey *key = find_key(name, SCOPE_STORED);
    if (!key)
        return error_set(error, ERROR_INVALID_ARGS, "Unknown filter key '%.80s'.", name);
    return read_value(call, key, signature, filter, error);
}

static int read_deleted_entry(sd_bus_message *call, const char *name, const char *signature, void *filter,
                              Error *error) {
    const struct FilterKey *key = find_key(name, SCOPE_DELETED);
    if (!key)
        return error_set(
            error, ERROR_INVALID_ARGS,
            "CountDeletedTasks does not take the filter key '%.80s', only States, Label and Executor.", name);
    return read_value(call, key, signature, filter, error);
}

int read_task_filter(sd_bus_message *call, TaskFilter *filter, Error *error) {
    return wire_read_dictionary(call, read_stored_entry, filter, error);
}

int read_deleted_task_filter(sd_bus_message *call, TaskFilter *filter, Error *error) {
    return wire_read_dictionary(call, read_deleted_entry, filter, error);
}
