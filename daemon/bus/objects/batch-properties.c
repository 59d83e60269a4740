#include "batch-properties.h"

#include <errno.h>
#include <string.h>

#include "basic/clock.h"
#include "bus/access/object-paths.h"
#include "bus/access/visibility.h"
#include "members.h"
#include "selection-methods.h"
#include "wire/wire.h"

#define BATCHES_PER_ITERATION 32

typedef struct BatchView {
    Registry *registry;
    const BatchSummary *summary;
} BatchView;

static bool has_writer(Registry *registry, const PartSummary *summary) {
    const Part *part = part_lookup(registry, summary->row.id);

    /* An input that was completed after the snapshot was not abandoned. */
    return part && !summary->row.is_input_complete && (part->writer_count > 0 || part->row.is_input_complete);
}

static bool has_any_writer(const BatchView *view) {
    for (size_t i = 0; i < batch_summary_get_part_count(view->summary); i++)
        if (has_writer(view->registry, batch_summary_get_part(view->summary, i)))
            return true;
    return false;
}

/* The recent rate of the running parts, or else the average since the first task that the store has. */
static uint64_t get_items_per_hour(const BatchView *view) {
    const BatchSummary *summary = view->summary;
    uint64_t rate = 0;
    BATCH_FOREACH_PART(part, view->registry, summary->owner, summary->label)
    rate += part_is_busy(part) ? part_get_items_per_hour(part) : 0;

    const ItemCounts *counts = &summary->counts;
    uint64_t count =
        item_counts_sum(counts, STATES_FINISHED & ~(1U << TASK_CANCELLED | 1U << TASK_DISCARDED));
    uint64_t usec = usec_sub(summary->finish_time, counts->deleted_count > 0 || !summary->first_attempt_time
                                                       ? summary->start_time
                                                       : summary->first_attempt_time);
    return rate > 0 || usec == 0 ? rate : (uint64_t)((double)count * USEC_PER_HOUR / (double)usec);
}

static uint64_t estimate_remaining_usec(const BatchView *view) {
    uint64_t count = item_counts_sum(&view->summary->counts, STATES_UNFINISHED);
    uint64_t rate = get_items_per_hour(view);
    if (has_any_writer(view) || (count > 0 && rate == 0))
        return USEC_INFINITY;
    double usec = count == 0 ? 0 : (double)count * USEC_PER_HOUR / (double)rate;
    return usec < (double)INT64_MAX ? (uint64_t)usec : USEC_INFINITY;
}

static int append_nulstr_entry(sd_bus_message *message, const char *name, const Buffer *nulstr) {
    int r = wire_open_entry(message, name, "aay");
    if (r >= 0)
        r = append_byte_strings(message, nulstr);
    return r < 0 ? r : wire_close_entry(message);
}

static int append_part(sd_bus_message *message, Registry *registry, const PartSummary *part) {
    const PartRow *row = &part->row;
    int r = sd_bus_message_open_container(message, 'a', "{sv}");
    if (r >= 0)
        r = sd_bus_message_append(
            message, "{sv}{sv}{sv}{sv}{sv}{sv}{sv}{sv}{sv}{sv}", "Id", "t", row->id, "Executor", "s",
            part->executor, "ItemsPerTask", "u", row->items_per_task, "ItemCount", "t", row->item_count,
            "PendingCount", "t", part->counts.pending_count, "SkippedCount", "t",
            row->item_count - row->next_item - part_row_get_pending_count(row), "NextSequenceNumber", "t",
            row->next_sequence_number, "InputComplete", "b", row->is_input_complete, "HasWriter", "b",
            has_writer(registry, part), "StopCause", "s", task_cause_names[row->stop_cause]);
    if (r >= 0)
        r = sd_bus_message_append(message, "{sv}", "Key", "t", row->key);
    if (r >= 0)
        r = append_nulstr_entry(message, "Template", &part->definition.template);
    if (r >= 0)
        r = append_nulstr_entry(message, "Columns", &part->definition.columns);
    if (r >= 0)
        r = wire_open_entry(message, "Counts", "a{st}");
    if (r >= 0)
        r = append_state_counts(message, part->counts.by_state);
    if (r >= 0)
        r = wire_close_entry(message);
    return r < 0 ? r : sd_bus_message_close_container(message);
}

static int append_parts(sd_bus_message *message, const BatchView *view) {
    int r = sd_bus_message_open_container(message, 'a', "a{sv}");
    for (size_t i = 0; r >= 0 && i < batch_summary_get_part_count(view->summary); i++)
        r = append_part(message, view->registry, batch_summary_get_part(view->summary, i));
    return r < 0 ? r : sd_bus_message_close_container(message);
}

/* clang-format off */
#define VALUE(signature, value) signature, sd_bus_message_append(message, signature, value)

/* X(name, signature, an expression that appends the value) */
#define BATCH_PROPERTIES(X) \
    X(Label,                  VALUE("s", view->summary->label)) \
    X(User,                   VALUE("s", view->summary->user ?: "")) \
    X(UID,                    VALUE("u", (uint32_t)view->summary->owner)) \
    X(Total,                  VALUE("t", item_counts_sum(&view->summary->counts, STATES_ALL))) \
    X(Counts,                 "a{st}", append_state_counts(message, view->summary->counts.by_state)) \
    X(PendingCount,           VALUE("t", view->summary->counts.pending_count)) \
    X(DeletedCount,           VALUE("t", view->summary->counts.deleted_count)) \
    X(InputComplete,          VALUE("b", view->summary->is_input_complete)) \
    X(HasWriter,              VALUE("b", has_any_writer(view))) \
    X(EstimatedRemainingUSec, VALUE("t", estimate_remaining_usec(view))) \
    X(StartTimeUSec,          VALUE("t", view->summary->start_time)) \
    X(FinishTimeUSec,         VALUE("t", view->summary->finish_time)) \
    X(FinishSequence,         VALUE("t", view->summary->finish_sequence)) \
    X(ItemsPerHour,           VALUE("t", get_items_per_hour(view))) \
    X(Parts,                  "aa{sv}", append_parts(message, view))

#define DEFINE_APPENDER_(name, signature, expression) \
    static int append_##name(sd_bus_message *message, const BatchView *view) { return expression; }
#define PROPERTY_ROW_(name, signature, expression) {#name, signature, append_##name},
#define VTABLE_ROW_(name, signature, expression) SD_BUS_PROPERTY(#name, signature, reject_get, 0, 0),
#define DEFINE_APPENDER(...) DEFINE_APPENDER_(__VA_ARGS__)
#define PROPERTY_ROW(...) PROPERTY_ROW_(__VA_ARGS__)
#define VTABLE_ROW(...) VTABLE_ROW_(__VA_ARGS__)

BATCH_PROPERTIES(DEFINE_APPENDER)

typedef struct BatchProperty {
    const char *name, *signature;
    int (*append)(sd_bus_message *message, const BatchView *view);
} BatchProperty;

static const BatchProperty properties[] = {BATCH_PROPERTIES(PROPERTY_ROW)};

static int reject_get(sd_bus *bus, const char *path, const char *interface, const char *property,
                      sd_bus_message *reply, void *userdata, sd_bus_error *ret_error) {
    return -EOPNOTSUPP;
}

const sd_bus_vtable *batch_properties_get_vtable(void) {
    static const sd_bus_vtable vtable[] = {SD_BUS_VTABLE_START(0), BATCH_PROPERTIES(VTABLE_ROW) SD_BUS_VTABLE_END};
    return vtable;
}
/* clang-format on */

static const BatchProperty *find_property(const char *name) {
    for (size_t i = 0; i < ELEMENTSOF(properties); i++)
        if (strcmp(properties[i].name, name) == 0)
            return &properties[i];
    return NULL;
}

int batch_append_properties(sd_bus_message *message, Registry *registry, const BatchSummary *summary) {
    int r = sd_bus_message_open_container(message, 'a', "{sv}");
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(properties); i++) {
        r = wire_open_entry(message, properties[i].name, properties[i].signature);
        if (r >= 0)
            r = properties[i].append(message, &(BatchView){registry, summary});
        if (r >= 0)
            r = wire_close_entry(message);
    }
    return r < 0 ? r : sd_bus_message_close_container(message);
}

typedef struct PropertyRequest {
    BatchRequest batch;
    const BatchProperty *property; /* NULL for all */
    BatchSummary summary;
} PropertyRequest;

static void destroy_property_request(BatchRequest *request) {
    batch_summary_clear(&((PropertyRequest *)request)->summary);
}

static int read_summary(StoreQuery *query, Db *db) {
    PropertyRequest *request = CONTAINER_OF(query, PropertyRequest, batch.query);
    int r = store_summarize_batch(db, request->batch.owner, request->batch.label, &request->summary);
    if (r == 0)
        batch_set_missing_error(request->batch.label, 0, &query->error);
    return r;
}

static int append_requested(sd_bus_message *reply, const PropertyRequest *request) {
    BatchView view = {&request->batch.request.peer->manager->registry, &request->summary};
    if (!request->property)
        return batch_append_properties(reply, view.registry, view.summary);
    int r = sd_bus_message_open_container(reply, 'v', request->property->signature);
    if (r >= 0)
        r = request->property->append(reply, &view);
    return r < 0 ? r : sd_bus_message_close_container(reply);
}

static void on_summary_read(LoopEvent *event) {
    PropertyRequest *request = CONTAINER_OF(event, PropertyRequest, batch.query.event);
    if (batch_request_fail_if_needed(&request->batch))
        return;
    _cleanup_message_ sd_bus_message *reply = NULL;
    int r = sd_bus_message_new_method_return(request->batch.request.call, &reply);
    if (r >= 0)
        r = append_requested(reply, request);
    batch_request_send(&request->batch, reply, batch_summary_estimate_bytes(&request->summary), r);
}

int batch_properties_handle_call(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    bool is_get = sd_bus_message_is_method_call(call, PROPERTIES_INTERFACE, "Get") > 0;
    const char *interface = "", *name = "";
    if ((!is_get && sd_bus_message_is_method_call(call, PROPERTIES_INTERFACE, "GetAll") <= 0) ||
        sd_bus_message_read(call, is_get ? "ss" : "s", &interface, &name) <= 0 ||
        (interface[0] && strcmp(interface, BATCH_INTERFACE) != 0) || (is_get && !find_property(name)))
        return 0;

    _cleanup_request_ Request *base = NULL;
    Error error = {};
    int r = batch_request_new(call, sizeof(PropertyRequest), &base, &error);
    if (r == 0)
        return 0;
    if (r > 0) {
        PropertyRequest *request = (PropertyRequest *)base;
        request->batch.destroy = destroy_property_request;
        request->property = find_property(name);
        batch_request_start_query(&request->batch, read_summary, on_summary_read);
    }
    return request_make_result(r, &base, &error, ret_error);
}

typedef struct ListRequest {
    BatchRequest batch;
    bool lists_all_users;
    Buffer summaries; /* of BatchSummary */
    size_t appended_count, bytes;
    sd_bus_message *reply;
} ListRequest;

static void destroy_list_request(BatchRequest *base) {
    ListRequest *request = (ListRequest *)base;
    for (size_t i = 0; i < request->summaries.size / sizeof(BatchSummary); i++)
        batch_summary_clear((BatchSummary *)request->summaries.data + i);
    buffer_clear(&request->summaries);
    sd_bus_message_unref(request->reply);
}

static int read_summaries(StoreQuery *query, Db *db) {
    ListRequest *request = CONTAINER_OF(query, ListRequest, batch.query);
    return store_summarize_batches(db, request->lists_all_users ? NULL : &request->batch.owner,
                                   &request->summaries);
}

/* Appends BATCHES_PER_ITERATION batches, and posts its event again while there are more. */
static void on_summaries_read(LoopEvent *event) {
    ListRequest *request = CONTAINER_OF(event, ListRequest, batch.query.event);
    Manager *manager = request->batch.request.peer->manager;
    size_t count = request->summaries.size / sizeof(BatchSummary);
    if (batch_request_fail_if_needed(&request->batch))
        return;

    int r = 0;
    if (!request->reply) {
        r = sd_bus_message_new_method_return(request->batch.request.call, &request->reply);
        if (r >= 0)
            r = sd_bus_message_open_container(request->reply, 'a', "a{sv}");
    }
    for (size_t i = 0; r >= 0 && i < BATCHES_PER_ITERATION && request->appended_count < count; i++) {
        const BatchSummary *summary = (BatchSummary *)request->summaries.data + request->appended_count++;
        request->bytes += batch_summary_estimate_bytes(summary);
        r = batch_append_properties(request->reply, &manager->registry, summary);
    }

    if (r >= 0 && request->appended_count < count)
        loop_queue_post(manager->context.loop_queue, event);
    else
        batch_request_send(&request->batch, request->reply, request->bytes,
                           r < 0 ? r : sd_bus_message_close_container(request->reply));
}

int method_list_batches(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    _cleanup_request_ Request *base = NULL;
    Error error = {};
    int r = batch_request_new(call, sizeof(ListRequest), &base, &error);
    if (r >= 0) {
        ListRequest *request = (ListRequest *)base;
        request->batch.destroy = destroy_list_request;
        request->lists_all_users = access_is_root(base->peer);
        batch_request_start_query(&request->batch, read_summaries, on_summaries_read);
    }
    return request_make_result(r, &base, &error, ret_error);
}
