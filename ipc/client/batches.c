/* The operations on batches. */
#include <string.h>

#include "basic/cleanup.h"
#include "client.h"
#include "contract/names.h"
#include "contract/packed-items.h"
#include "records.h"
#include "replies.h"
#include "task-options.h"
#include "wire/wire.h"

static void open_dictionary(Call *call) {
    CALL_STEP(call, sd_bus_message_open_container(call->message, 'a', "{sv}"));
}

static void close_container(Call *call) {
    CALL_STEP(call, sd_bus_message_close_container(call->message));
}

static void append_number_entry(Call *call, const char *name, uint64_t value) {
    if (value != 0)
        CALL_APPEND(call, "{sv}", name, "t", value);
}

static void append_flag_entry(Call *call, const char *name, bool value) {
    if (value)
        CALL_APPEND(call, "{sv}", name, "b", true);
}

static void pack_item(Call *call, const ExecutorBytes *item, Buffer *packed) {
    const Buffer fields = {.data = (char *)item->data, .size = item->size};
    if (fields.size == 0 || fields.data[fields.size - 1] != '\0')
        CALL_CHECK(call, connection_fail(call->connection, EINVAL, "An item does not end with a NUL byte."));
    call_check_size(call, "The list of items", packed->size + ITEM_HEADER_BYTES + fields.size,
                    APPEND_BYTES_MAX);
    CALL_STEP(call, packed_items_append(packed, &fields));
}

/* Appends an empty aaay, and leaves open the a{sv} that follows it. PackedItems is many times faster. */
static void append_items(Call *call, const ExecutorItems *items) {
    _cleanup_(buffer_clear) Buffer packed = {};
    for (size_t i = 0; i < items->count && call->result >= 0; i++)
        pack_item(call, &items->items[i], &packed);

    CALL_APPEND(call, "aaay", 0);
    open_dictionary(call);
    call_append_array_entry(call, "PackedItems", "ay", packed.data, packed.size);
    CALL_APPEND(call, "{sv}", "FirstIndex", "t", items->first_index);
    append_flag_entry(call, "InputComplete", items->is_last);
    call_check_text(call, "outcome", items->outcome);
    if (items->outcome)
        CALL_APPEND(call, "{sv}", "Outcome", "s", items->outcome);
}

static void append_options(Call *call, const ExecutorTaskOptions *options) {
    open_dictionary(call);
    call_append_task_options(call, options);
    close_container(call);
}

int executor_client_create_part(ExecutorClient *client, const char *executor, const ExecutorPartOptions *part,
                                const ExecutorTaskOptions *options, const ExecutorItems *items,
                                ExecutorCompletion completion) {
    part = LAYOUT_IMPORT(&client->layout, LAYOUT_PART_OPTIONS, part);
    options = LAYOUT_IMPORT(&client->layout, LAYOUT_TASK_OPTIONS, options);
    items = LAYOUT_IMPORT(&client->layout, LAYOUT_ITEMS, items);

    Call call = call_begin_executor(&client->connection, executor, EXECUTOR_INTERFACE, "CreatePart");
    call_check_size(&call, "The template", strv_get_byte_size(part->command_template, 1), NULSTR_BYTES_MAX);
    call_append_strv(&call, part->command_template);
    append_options(&call, options);
    append_items(&call, items);
    if (part->columns)
        call_append_strv_option(&call, "Columns", "The list of columns", part->columns);
    if (part->items_per_task != 0)
        CALL_APPEND(&call, "{sv}", "ItemsPerTask", "u", part->items_per_task);
    append_number_entry(&call, "Key", part->key);
    append_number_entry(&call, "FirstSequenceNumber", part->first_sequence_number);
    append_flag_entry(&call, "Retain", part->retain);
    close_container(&call);
    return client_send_call(client, &call, read_id, completion);
}

int executor_client_append_items(ExecutorClient *client, const char *label, uint64_t part,
                                 const ExecutorItems *items, ExecutorCompletion completion) {
    items = LAYOUT_IMPORT(&client->layout, LAYOUT_ITEMS, items);
    Call call = call_begin_batch(&client->connection, label, BATCH_INTERFACE, "Append");
    CALL_APPEND(&call, "t", part);
    append_items(&call, items);
    close_container(&call);
    return client_send_call(client, &call, read_count, completion);
}

int executor_client_get_batch(ExecutorClient *client, const char *label, ExecutorCompletion completion) {
    Call call = call_begin_batch(&client->connection, label, PROPERTIES_INTERFACE, "GetAll");
    CALL_APPEND(&call, "s", BATCH_INTERFACE);
    return client_send_call(client, &call, read_batch_info, completion);
}

int executor_client_list_batches(ExecutorClient *client, ExecutorCompletion completion) {
    Call call = call_begin_manager(&client->connection, MANAGER_INTERFACE, "ListBatches");
    return client_send_call(client, &call, read_batch_infos, completion);
}

static int read_wait_result(Request *request, sd_bus_message *message) {
    int r = read_reached(request, message);
    return r < 0 ? r : read_batch_info(request, message);
}

int executor_client_wait_batch(ExecutorClient *client, const char *label, uint64_t usec,
                               ExecutorCompletion completion) {
    Call call = call_begin_batch(&client->connection, label, BATCH_INTERFACE, "Wait");
    CALL_APPEND(&call, "t", usec);
    return client_send_call(client, &call, read_wait_result, completion);
}

int executor_client_cancel_batch(ExecutorClient *client, const char *label, uint64_t part,
                                 ExecutorCompletion completion) {
    Call call = call_begin_batch(&client->connection, label, BATCH_INTERFACE, part ? "CancelPart" : "Cancel");
    if (part)
        CALL_APPEND(&call, "t", part);
    return client_send_call(client, &call, read_count, completion);
}

int executor_client_cancel_pending_items(ExecutorClient *client, const char *label, uint64_t part,
                                         ExecutorCompletion completion) {
    Call call = call_begin_batch(&client->connection, label, BATCH_INTERFACE, "CancelPending");
    CALL_APPEND(&call, "t", part);
    return client_send_call(client, &call, read_count, completion);
}

int executor_client_suspend_batch(ExecutorClient *client, const char *label, uint64_t part,
                                  ExecutorCompletion completion) {
    Call call = call_begin_batch(&client->connection, label, BATCH_INTERFACE, "Suspend");
    CALL_APPEND(&call, "t", part);
    return client_send_call(client, &call, NULL, completion);
}

int executor_client_continue_batch(ExecutorClient *client, const char *label, ExecutorCompletion completion) {
    Call call = call_begin_batch(&client->connection, label, BATCH_INTERFACE, "Continue");
    return client_send_call(client, &call, NULL, completion);
}

int executor_client_retry_batch(ExecutorClient *client, const char *label, unsigned states, bool only_items,
                                const ExecutorTaskOptions *options, ExecutorCompletion completion) {
    options = LAYOUT_IMPORT(&client->layout, LAYOUT_TASK_OPTIONS, options);
    Call call = call_begin_batch(&client->connection, label, BATCH_INTERFACE, "RetryWith");
    open_dictionary(&call);
    if (states != 0)
        call_append_states_entry(&call, states);
    append_flag_entry(&call, "OnlyItems", only_items);
    close_container(&call);
    append_options(&call, options);
    return client_send_call(client, &call, read_count, completion);
}

int executor_client_list_results(ExecutorClient *client, const char *label,
                                 const ExecutorResultFilter *filter, ExecutorCompletion completion) {
    filter = LAYOUT_IMPORT(&client->layout, LAYOUT_RESULT_FILTER, filter);
    Call call = call_begin_batch(&client->connection, label, BATCH_INTERFACE, "ListResults");
    open_dictionary(&call);
    append_number_entry(&call, "Part", filter->part);
    if (filter->states != 0)
        call_append_states_entry(&call, filter->states);
    append_number_entry(&call, "FromPart", filter->from_part);
    append_number_entry(&call, "FromIndex", filter->from_index);
    append_flag_entry(&call, "UntilUnfinished", filter->until_unfinished);
    if (filter->by_finish)
        CALL_APPEND(&call, "{sv}", "FinishedAfter", "t", filter->finished_after);
    if (filter->limit != 0)
        CALL_APPEND(&call, "{sv}", "Limit", "u", filter->limit);
    append_flag_entry(&call, "WithOutput", filter->with_output);
    append_flag_entry(&call, "PerTask", filter->per_task);
    append_number_entry(&call, "WaitUSec", filter->wait_usec);
    close_container(&call);
    return client_send_call(client, &call, read_results, completion);
}

int executor_client_retain_results(ExecutorClient *client, const char *label, uint64_t finished_after,
                                   uint64_t after_id, ExecutorCompletion completion) {
    Call call = call_begin_batch(&client->connection, label, BATCH_INTERFACE, "RetainResults");
    CALL_APPEND(&call, "tt", finished_after, after_id);
    return client_send_call(client, &call, NULL, completion);
}
