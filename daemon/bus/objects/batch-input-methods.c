#include "batch-input-methods.h"

#include <errno.h>

#include "arguments.h"
#include "batch-claims.h"
#include "batch-request.h"
#include "bus/access/authorization.h"
#include "contract/packed-items.h"
#include "operations/part-input.h"
#include "task-options.h"

typedef struct InputRequest {
    BatchRequest batch;
    PartInput input;
    bool retains;
    bool has_first_index;
} InputRequest;

static int read_packed_items(sd_bus_message *call, void *items, Error *error) {
    if (((Buffer *)items)->size > 0)
        return error_set(error, ERROR_INVALID_ARGS, "Give either items or PackedItems, not both.");
    return read_limited_array(call, 'y', "PackedItems", APPEND_BYTES_MAX, items, error);
}

static int read_outcome(sd_bus_message *call, void *outcome, Error *error) {
    const char *name = "";
    int r = sd_bus_message_read_basic(call, 's', &name);
    *(TaskState *)outcome =
        strcmp(name, task_state_names[TASK_SUCCEEDED]) == 0 ? TASK_SUCCEEDED : TASK_CANCELLED;
    if (r >= 0 && strcmp(name, task_state_names[*(TaskState *)outcome]) != 0)
        return error_set(error, ERROR_INVALID_ARGS,
                         "Invalid Outcome value '%.80s': expected succeeded or cancelled.", name);
    return r;
}

static int read_columns(sd_bus_message *call, void *columns, Error *error) {
    buffer_clear(columns);
    return read_strings(call, "aay", "Columns", columns, error);
}

static int read_first_index(sd_bus_message *call, void *userdata, Error *error) {
    InputRequest *request = userdata;
    request->has_first_index = true;
    return sd_bus_message_read_basic(call, 't', &request->input.first_index);
}

#define FIELD(member) offsetof(InputRequest, member)
#define ITEM_KEYS                                                                                            \
    {"FirstIndex", "t", 0, read_first_index}, {"InputComplete", "b", FIELD(input.is_last)},                  \
        {"PackedItems", "ay", FIELD(input.items), read_packed_items}, {                                      \
        "Outcome", "s", FIELD(input.outcome), read_outcome                                                   \
    }

static const DictionaryKey append_keys[] = {ITEM_KEYS, {}};

static const DictionaryKey create_keys[] = {
    ITEM_KEYS,
    {"Columns", "aay", FIELD(input.columns), read_columns},
    {"ItemsPerTask", "u", FIELD(input.items_per_task)},
    {"FirstSequenceNumber", "t", FIELD(input.first_sequence_number)},
    {"Key", "t", FIELD(input.key)},
    {"Retain", "b", FIELD(retains)},
    {},
};

static int read_items(sd_bus_message *call, Buffer *items, Error *error) {
    _cleanup_(buffer_clear) Buffer item = {};
    size_t count = 0;
    int r = sd_bus_message_enter_container(call, 'a', "aay");
    for (; r >= 0 && (r = read_strings(call, "aay", "An item", &item, error)) > 0; item.size = 0) {
        r = packed_items_append(items, &item);
        if (++count > APPEND_ITEMS_MAX || items->size > APPEND_BYTES_MAX)
            return error_set(error, ERROR_LIMITS_EXCEEDED,
                             "One call takes at most %u items, of %u bytes in all.", APPEND_ITEMS_MAX,
                             APPEND_BYTES_MAX);
    }
    return r < 0 ? r : sd_bus_message_exit_container(call);
}

static void destroy_input_request(BatchRequest *request) {
    part_input_clear(&((InputRequest *)request)->input);
}

static void on_part_fed(Waiter *waiter, const TaskOutcome *unused);

static void wait_for_feeder(InputRequest *request) {
    Request *base = &request->batch.request;
    base->waiter.wake = on_part_fed;
    waiter_add(&request->input.part->feeder.waiters, &base->waiter);
}

static void on_backlog_checked(Waiter *waiter, const TaskOutcome *unused) {
    InputRequest *request = CONTAINER_OF(waiter, InputRequest, batch.request.waiter);
    if (part_has_full_backlog(request->input.part))
        wait_for_feeder(request);
    else
        on_part_fed(waiter, NULL);
}

/* The reply follows the tasks of the first window, so that the client's next call sees them. */
static void on_part_fed(Waiter *waiter, const TaskOutcome *unused) {
    InputRequest *request = CONTAINER_OF(waiter, InputRequest, batch.request.waiter);
    const Peer *peer = request->batch.request.peer;
    const Part *part = request->input.part;
    if (part_has_full_backlog(part) && !peer->is_disconnected)
        retry_timer_schedule(peer->manager->context.retry_timer, waiter, on_backlog_checked);
    else
        request_reply(&request->batch.request, "t",
                      request->input.is_creation ? part->row.id : request->input.row.item_count);
}

static void on_input_stored(PartInput *input) {
    InputRequest *request = CONTAINER_OF(input, InputRequest, input);
    Peer *peer = request->batch.request.peer;
    Part *part = input->part;
    int r = input->error.kind == ERROR_NONE ? 0 : -EIO;
    if (r >= 0 && request->retains)
        r = batch_claim_results(peer, part->owner->uid, part->label, 0, 0, &input->error);
    if (r >= 0 && part->row.is_input_complete)
        batch_release_writer(peer, part);
    else if (r >= 0)
        r = batch_claim_writer(peer, part, &input->error);

    if (r < 0)
        request_fail(&request->batch.request, &input->error);
    else
        wait_for_feeder(request);
}

static int input_request_new(sd_bus_message *call, Request **ret, Error *error) {
    int r = batch_request_new(call, sizeof(InputRequest), ret, error);
    if (r < 0)
        return r;
    ((InputRequest *)*ret)->batch.destroy = destroy_input_request;
    ((InputRequest *)*ret)->input.on_stored = on_input_stored;
    return 0;
}

static int create_part(sd_bus_message *call, InputRequest *request, Pool *pool, Error *error) {
    Submission *submission = &request->input.submission;
    submission_init(submission, SUBMISSION_BATCH, request->batch.request.peer->account);
    int r = read_command(call, "aay", &submission->commands, error);
    if (r >= 0)
        r = read_task_options(call, submission, error);
    if (r >= 0)
        r = read_items(call, &request->input.items, error);
    if (r >= 0)
        r = read_dictionary_keys(call, create_keys, request, error);
    return r < 0 ? r : part_input_create(&request->input, pool, error);
}

int method_create_part(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    _cleanup_request_ Request *request = NULL;
    Error error = {};
    int r = input_request_new(call, &request, &error);
    if (r >= 0)
        r = create_part(call, (InputRequest *)request, pool, &error);
    return request_make_result(r, &request, &error, ret_error);
}

static int append_items(sd_bus_message *call, InputRequest *request, Manager *manager, Error *error) {
    uint64_t id = 0;
    Part *part = NULL;
    int r = sd_bus_message_read_basic(call, 't', &id);
    if (r >= 0)
        r = part_find(&manager->registry, request->batch.owner, request->batch.label, id, &part, error);
    if (r < 0)
        return r;

    const Pool *pool = pool_lookup(&manager->registry, part->executor);
    r = pool ? access_check_submitter(request->batch.request.peer, pool, error) : 0;
    if (r >= 0)
        r = batch_check_writer(request->batch.request.peer, part, error);
    if (r >= 0)
        r = read_items(call, &request->input.items, error);
    if (r >= 0)
        r = read_dictionary_keys(call, append_keys, request, error);
    if (r >= 0 && !request->has_first_index)
        return error_set(error, ERROR_INVALID_ARGS,
                         "Append needs the key FirstIndex: the index of its first item.");
    return r < 0 ? r : part_input_append(&request->input, part, error);
}

int method_append_items(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    _cleanup_request_ Request *request = NULL;
    Error error = {};
    int r = input_request_new(call, &request, &error);
    if (r >= 0)
        r = append_items(call, (InputRequest *)request, manager, &error);
    return request_make_result(r, &request, &error, ret_error);
}
