#include "selection-methods.h"

#include <errno.h>
#include <string.h>

#include "bus/access/visibility.h"
#include "history/clean.h"
#include "operations/task-cancellation.h"
#include "operations/task-hold.h"
#include "request.h"
#include "store/deleted-counts.h"
#include "task-filter.h"
#include "task-properties.h"

#define PAGE_BYTES_MAX (4U << 20)
#define TASKS_PER_ITERATION 32

typedef struct Selection Selection;

/* What distinguishes one selection method from the others. */
typedef struct SelectionOperation {
    int (*read_filter)(sd_bus_message *call, TaskFilter *filter, Error *error);
    int (*start)(Selection *selection, Manager *manager, Error *error);
    bool is_modifying;
} SelectionOperation;

struct Selection {
    Request request;
    const SelectionOperation *operation;
    QueryPermit permit;
    bool has_permit;
    size_t filter_bytes; /* charged to QUOTA_MEMORY */
    TaskFilter filter;
    StoreQuery query;
    uint64_t counts[TASK_STATE_COUNT];

    Buffer rows; /* of TaskRow */
    size_t page_bytes;
    size_t appended_count;
    sd_bus_message *reply;
};

static size_t get_row_count(const Selection *selection) {
    return selection->rows.size / sizeof(TaskRow);
}

static TaskRow *get_row(const Selection *selection, size_t index) {
    return (TaskRow *)selection->rows.data + index;
}

static void destroy_selection(Request *request) {
    Selection *selection = (Selection *)request;
    for (size_t i = 0; i < get_row_count(selection); i++)
        task_row_clear(get_row(selection, i));
    buffer_clear(&selection->rows);
    task_filter_clear(&selection->filter);
    sd_bus_message_unref(selection->reply);
    account_release(request->peer->account, QUOTA_MEMORY, selection->filter_bytes);
    if (selection->has_permit)
        query_queue_release_permit(&request->peer->queries);
}

static int collect_row(TaskRow *row, void *userdata) {
    Selection *selection = userdata;
    if (buffer_append(&selection->rows, row, sizeof(*row)) < 0) {
        task_row_clear(row);
        return -ENOMEM;
    }
    selection->page_bytes += task_estimate_message_bytes(row);
    return selection->page_bytes >= PAGE_BYTES_MAX;
}

static int read_page(StoreQuery *query, Db *db) {
    Selection *selection = CONTAINER_OF(query, Selection, query);
    return store_list_tasks(db, &selection->filter, collect_row, selection);
}

static bool fail_on_query_error(Selection *selection) {
    if (selection->query.error.kind == ERROR_NONE)
        return false;
    request_fail(&selection->request, &selection->query.error);
    return true;
}

/* A page takes milliseconds to build, so this appends TASKS_PER_ITERATION rows and posts its event again. */
static void on_page_read(LoopEvent *event) {
    Selection *selection = CONTAINER_OF(event, Selection, query.event);
    Manager *manager = selection->request.peer->manager;
    if (fail_on_query_error(selection))
        return;

    int r = 0;
    if (!selection->reply) {
        r = sd_bus_message_new_method_return(selection->request.call, &selection->reply);
        if (r >= 0)
            r = sd_bus_message_open_container(selection->reply, 'a', "a{sv}");
    }
    for (size_t i = 0;
         r >= 0 && i < TASKS_PER_ITERATION && selection->appended_count < get_row_count(selection); i++) {
        TaskRow *row = get_row(selection, selection->appended_count++);
        access_redact_task(selection->request.peer, row);
        r = task_append_properties(selection->reply, manager, row, selection->filter.with_output);
    }

    if (r >= 0 && selection->appended_count < get_row_count(selection))
        loop_queue_post(manager->context.loop_queue, event);
    else if (peer_announce_cost(selection->request.peer, (MessageCost){selection->page_bytes},
                                &selection->query.error) < 0)
        request_fail(&selection->request, &selection->query.error);
    else
        request_send(&selection->request, selection->reply,
                     r < 0 ? r : sd_bus_message_close_container(selection->reply));
}

int append_state_counts(sd_bus_message *message, const uint64_t counts[static TASK_STATE_COUNT]) {
    int r = sd_bus_message_open_container(message, 'a', "{st}");
    for (TaskState state = 0; r >= 0 && state < TASK_STATE_COUNT; state++)
        if (counts[state] > 0)
            r = sd_bus_message_append(message, "{st}", task_state_names[state], counts[state]);
    return r < 0 ? r : sd_bus_message_close_container(message);
}

static int read_counts(StoreQuery *query, Db *db) {
    Selection *selection = CONTAINER_OF(query, Selection, query);
    return store_count_tasks(db, &selection->filter, selection->counts);
}

static int read_deleted_counts(StoreQuery *query, Db *db) {
    Selection *selection = CONTAINER_OF(query, Selection, query);
    return store_count_deleted_tasks(db, &selection->filter, selection->counts);
}

static void on_counts_read(LoopEvent *event) {
    Selection *selection = CONTAINER_OF(event, Selection, query.event);
    if (fail_on_query_error(selection))
        return;
    int r = sd_bus_message_new_method_return(selection->request.call, &selection->reply);
    if (r >= 0)
        r = append_state_counts(selection->reply, selection->counts);
    request_send(&selection->request, selection->reply, r);
}

static int start_list(Selection *selection, Manager *manager, Error *error) {
    TaskFilter *filter = &selection->filter;
    filter->limit = filter->limit > LIST_PAGE_MAX ? LIST_PAGE_MAX : filter->limit ?: LIST_PAGE_DEFAULT;
    selection->query = (StoreQuery){.event.dispatch = on_page_read, .run = read_page};
    return store_submit_query(manager->context.store, &selection->query, error);
}

static int start_count(Selection *selection, Manager *manager, Error *error) {
    selection->query = (StoreQuery){.event.dispatch = on_counts_read, .run = read_counts};
    return store_submit_query(manager->context.store, &selection->query, error);
}

static int start_count_deleted(Selection *selection, Manager *manager, Error *error) {
    selection->query = (StoreQuery){.event.dispatch = on_counts_read, .run = read_deleted_counts};
    return store_submit_query(manager->context.store, &selection->query, error);
}

static int start_cancel(Selection *selection, Manager *manager, Error *error) {
    Request *request = &selection->request;
    return tasks_cancel_matching(&manager->registry, &selection->filter, CANCEL_ALL, &request->number,
                                 request_get_number_completion(request), error);
}

static int start_clean(Selection *selection, Manager *manager, Error *error) {
    Request *request = &selection->request;
    return history_clean(&manager->history, &selection->filter, &request->number,
                         request_get_number_completion(request), error);
}

static int start_set_held(Selection *selection, Manager *manager, bool is_held, Error *error) {
    Request *request = &selection->request;
    return tasks_set_held_matching(&manager->registry, &selection->filter, is_held, &request->number,
                                   request_get_number_completion(request), error);
}

static int start_hold(Selection *selection, Manager *manager, Error *error) {
    return start_set_held(selection, manager, true, error);
}

static int start_release(Selection *selection, Manager *manager, Error *error) {
    return start_set_held(selection, manager, false, error);
}

static const SelectionOperation list_operation = {read_task_filter, start_list};
static const SelectionOperation count_operation = {read_task_filter, start_count};
static const SelectionOperation count_deleted_operation = {read_deleted_task_filter, start_count_deleted};
static const SelectionOperation cancel_operation = {read_task_filter, start_cancel, .is_modifying = true};
static const SelectionOperation hold_operation = {read_task_filter, start_hold, .is_modifying = true};
static const SelectionOperation release_operation = {read_task_filter, start_release, .is_modifying = true};
static const SelectionOperation clean_operation = {read_task_filter, start_clean, .is_modifying = true};

static int start_operation(Selection *selection, Error *error) {
    const SelectionOperation *operation = selection->operation;
    const Peer *peer = selection->request.peer;
    access_restrict_filter(peer, &selection->filter, operation->is_modifying);
    if (!operation->is_modifying && peer->is_disconnected)
        return error_set(error, ERROR_FAILED, "The caller has disconnected.");

    /* Ignoring `limit` would cancel or delete more tasks than the caller intended. */
    if (operation->is_modifying && selection->filter.limit)
        return error_set(error, ERROR_INVALID_ARGS, "%s takes no Limit; narrow it with Ids or BeforeId.",
                         sd_bus_message_get_member(selection->request.call));
    return operation->start(selection, peer->manager, error);
}

static void on_permit_granted(QueryPermit *permit) {
    Selection *selection = CONTAINER_OF(permit, Selection, permit);
    Error error;
    selection->has_permit = true;
    if (start_operation(selection, &error) < 0)
        request_fail(&selection->request, &error);
}

/* A NULL `pool` selects from all executors. */
static int handle_selection(sd_bus_message *call, const SelectionOperation *operation, const Pool *pool,
                            sd_bus_error *ret_error) {
    _cleanup_request_ Request *request = NULL;
    Error error = {};
    int r = request_new(call, sizeof(Selection), &request, &error);
    if (r < 0)
        return method_make_result(r, &error, ret_error);

    Selection *selection = (Selection *)request;
    selection->operation = operation;
    request->destroy = destroy_selection;
    selection->filter.executor = pool ? strdup(pool->name) : NULL;
    r = pool && !selection->filter.executor ? -ENOMEM
                                            : operation->read_filter(call, &selection->filter, &error);
    if (r >= 0)
        r = account_charge(request->peer->account, QUOTA_MEMORY, selection->filter.ids.size, &error);
    if (r >= 0) {
        selection->filter_bytes = selection->filter.ids.size;
        selection->permit.on_granted = on_permit_granted;
        query_queue_request_permit(&request->peer->queries, &selection->permit);
    }
    return request_make_result(r, &request, &error, ret_error);
}

int method_list_executor_tasks(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return handle_selection(call, &list_operation, pool, ret_error);
}

int method_count_executor_tasks(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return handle_selection(call, &count_operation, pool, ret_error);
}

int method_cancel_executor_tasks(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return handle_selection(call, &cancel_operation, pool, ret_error);
}

int method_clean_executor_tasks(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return handle_selection(call, &clean_operation, pool, ret_error);
}

int method_hold_executor_tasks(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return handle_selection(call, &hold_operation, pool, ret_error);
}

int method_release_executor_tasks(sd_bus_message *call, void *pool, sd_bus_error *ret_error) {
    return handle_selection(call, &release_operation, pool, ret_error);
}

int method_list_all_tasks(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    return handle_selection(call, &list_operation, NULL, ret_error);
}

int method_count_all_tasks(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    return handle_selection(call, &count_operation, NULL, ret_error);
}

int method_cancel_all_tasks(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    return handle_selection(call, &cancel_operation, NULL, ret_error);
}

int method_clean_all_tasks(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    return handle_selection(call, &clean_operation, NULL, ret_error);
}

int method_hold_all_tasks(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    return handle_selection(call, &hold_operation, NULL, ret_error);
}

int method_release_all_tasks(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    return handle_selection(call, &release_operation, NULL, ret_error);
}

int method_count_deleted_tasks(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    return handle_selection(call, &count_deleted_operation, NULL, ret_error);
}
