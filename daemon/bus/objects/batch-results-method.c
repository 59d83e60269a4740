#include "batch-results-method.h"

#include <sys/param.h>

#include "base/timer.h"
#include "batch-request.h"
#include "contract/packed-items.h"
#include "core/task.h"
#include "store/batch-results.h"
#include "task-filter.h"

#define ROWS_PER_ITERATION 256

/* While results arrive back to back, one page collects those of this long. The end is not delayed. */
#define COALESCE_USEC (20 * USEC_PER_MSEC)

typedef struct ResultRequest {
    BatchRequest batch;
    ResultFilter filter;
    uint64_t wait_usec, deadline;

    uint64_t query_time;
    uint64_t change_serial; /* of the registry, before the query */
    bool was_busy;          /* a part was, before the query */
    Waiter idle_waiter;

    ResultPage page;
    size_t chunk_index, item_offset;
    uint64_t item_count; /* of the chunk, that have been appended */
    sd_bus_message *reply;
} ResultRequest;

static int read_finished_after(sd_bus_message *call, void *userdata, Error *error) {
    ResultFilter *filter = userdata;
    filter->by_sequence = true;
    return sd_bus_message_read_basic(call, 't', &filter->finished_after);
}

#define FIELD(member) offsetof(ResultRequest, member)

static const DictionaryKey keys[] = {
    {"Part", "t", FIELD(filter.part_id)},
    {"States", "as", FIELD(filter.states), read_state_set},
    {"FromPart", "t", FIELD(filter.from_part_id)},
    {"FromIndex", "t", FIELD(filter.from_index)},
    {"UntilUnfinished", "b", FIELD(filter.until_unfinished)},
    {"FinishedAfter", "t", FIELD(filter), read_finished_after},
    {"Limit", "u", FIELD(filter.limit)},
    {"WithOutput", "b", FIELD(filter.with_output)},
    {"PerTask", "b", FIELD(filter.per_task)},
    {"WaitUSec", "t", FIELD(wait_usec)},
    {},
};

static Registry *get_registry(const ResultRequest *request) {
    return &request->batch.request.peer->manager->registry;
}

static Part *find_busy_part(const ResultRequest *request) {
    return batch_find_busy_part(get_registry(request), request->batch.owner, request->batch.label,
                                request->filter.part_id);
}

static void destroy_result_request(BatchRequest *base) {
    ResultRequest *request = (ResultRequest *)base;
    waiter_remove(&request->idle_waiter);
    result_page_clear(&request->page);
    sd_bus_message_unref(request->reply);
}

static int append_row(sd_bus_message *reply, const ChunkResult *chunk, uint64_t index, const Buffer *item,
                      bool with_output) {
    const TaskRow *task = &chunk->task;
    const TaskResultRow *result = &task->result;
    bool is_first = index == chunk->range.first;
    uint32_t inline_streams = 0;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (with_output && is_first && task_state_is_final(task->state) && !result->output_in_file[stream])
            inline_streams |= 1U << stream;

    int r = sd_bus_message_open_container(reply, 'r', RESULT_MEMBERS);
    if (r >= 0)
        r = sd_bus_message_append(reply, "tt", chunk->part_id, index);
    if (r >= 0)
        r = append_byte_strings(reply, item);
    if (r >= 0)
        r = sd_bus_message_append(
            reply, RESULT_OUTCOME_MEMBERS, chunk->range.first, (uint32_t)chunk->range.count, task->id, chunk->is_deleted,
            task_state_names[task->state], task_get_exit_status(task->state, result->exit_code, result->signal),
            result->signal, task_cause_names[task->cause],
            (index == chunk->first_index ? result->error : NULL) ?: task_cause_get_message(task->cause) ?: "",
            task->attempt, task->submit_time, task->start_time, task->finish_time, task->finish_sequence,
            result->cpu_usec, result->memory_peak, result->output_bytes, result->omitted_output_bytes, inline_streams);
    for (int stream = 0; r >= 0 && stream < STREAM_COUNT; stream++)
        r = sd_bus_message_append_array(reply, 'y', result->output[stream].data,
                                        is_first ? result->output[stream].size : 0);
    return r < 0 ? r : sd_bus_message_close_container(reply);
}

/* Returns 1 while rows remain. */
static int append_next_rows(ResultRequest *request) {
    for (size_t i = 0; i < ROWS_PER_ITERATION; i++) {
        if (request->chunk_index == result_page_get_chunk_count(&request->page))
            return 0;
        const ChunkResult *chunk = result_page_get_chunk(&request->page, request->chunk_index);
        Buffer item;
        if (!packed_items_next(&chunk->items, &request->item_offset, &item)) {
            request->chunk_index++;
            request->item_offset = request->item_count = 0;
            continue;
        }
        int r = append_row(request->reply, chunk, chunk->first_index + request->item_count++, &item,
                           request->filter.with_output);
        if (r < 0)
            return r;
    }
    return 1;
}

static bool is_finished(const ResultRequest *request) {
    return request->page.row_count == 0 && !request->page.has_unfinished && !request->was_busy;
}

static void send_page(ResultRequest *request) {
    int r = 0;
    if (!request->reply) {
        r = sd_bus_message_new_method_return(request->batch.request.call, &request->reply);
        if (r >= 0)
            r = sd_bus_message_open_container(request->reply, 'a', "(" RESULT_MEMBERS ")");
    }
    if (r >= 0)
        r = append_next_rows(request);
    if (r > 0) {
        loop_queue_post(get_registry(request)->context->loop_queue, &request->batch.query.event);
        return;
    }
    if (r >= 0)
        r = sd_bus_message_close_container(request->reply);
    if (r >= 0)
        r = sd_bus_message_append(request->reply, "b", is_finished(request));
    batch_request_send(&request->batch, request->reply, request->page.bytes, r);
}

static int read_page(StoreQuery *query, Db *db) {
    ResultRequest *request = CONTAINER_OF(query, ResultRequest, batch.query);
    int r =
        store_list_results(db, request->batch.owner, request->batch.label, &request->filter, &request->page);
    if (r == 0)
        batch_set_missing_error(request->batch.label, request->filter.part_id, &query->error);
    return r;
}

static void on_page_read(LoopEvent *event);

static void start_query(ResultRequest *request) {
    Request *base = &request->batch.request;
    waiter_remove(&base->disconnect_waiter);
    waiter_remove(&base->waiter);
    waiter_remove(&request->idle_waiter);
    timer_stop(&base->timer);
    result_page_clear(&request->page);

    request->query_time = now_usec(CLOCK_MONOTONIC);
    request->change_serial = get_registry(request)->parts.change_serial;
    request->was_busy = find_busy_part(request);
    batch_request_start_query(&request->batch, read_page, on_page_read);
}

static void on_part_idle(Waiter *waiter, const TaskOutcome *unused) {
    start_query(CONTAINER_OF(waiter, ResultRequest, idle_waiter));
}

static int on_coalesce_timeout(sd_event_source *source, uint64_t usec, void *request) {
    start_query(request);
    return 0;
}

/* Also called at the deadline. */
static void on_result_possible(Waiter *waiter, const TaskOutcome *unused) {
    ResultRequest *request = CONTAINER_OF(waiter, ResultRequest, batch.request.waiter);
    Request *base = &request->batch.request;
    uint64_t usec = usec_sub(request->query_time + COALESCE_USEC, now_usec(CLOCK_MONOTONIC));
    waiter_remove(waiter);
    if (usec == 0 || timer_start(get_registry(request)->context->event, &base->timer, usec,
                                 on_coalesce_timeout, request) < 0)
        start_query(request);
}

static void wait_for_result(ResultRequest *request, uint64_t usec) {
    Request *base = &request->batch.request;
    PartIndex *index = &get_registry(request)->parts;
    Part *part = find_busy_part(request);
    batch_request_release_permit(&request->batch);
    if (base->peer->is_disconnected || (request->was_busy && !part)) {
        start_query(request);
        return;
    }
    if (request_wait(base, &index->change_waiters, usec, on_result_possible) < 0) {
        request_fail(base, &(Error){ERROR_NO_MEMORY, "Out of memory."});
        return;
    }

    request->idle_waiter.wake = on_part_idle;
    if (part)
        waiter_add(&part->idle_waiters, &request->idle_waiter);
    if (index->change_serial != request->change_serial)
        on_result_possible(&base->waiter, NULL);
}

static void on_page_read(LoopEvent *event) {
    ResultRequest *request = CONTAINER_OF(event, ResultRequest, batch.query.event);
    if (batch_request_fail_if_needed(&request->batch))
        return;
    uint64_t usec = request->deadline == USEC_INFINITY
                        ? USEC_INFINITY
                        : usec_sub(request->deadline, now_usec(CLOCK_MONOTONIC));
    if (request->page.row_count > 0 || is_finished(request) || usec == 0)
        send_page(request);
    else
        wait_for_result(request, usec);
}

int method_list_results(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    _cleanup_request_ Request *base = NULL;
    Error error = {};
    int r = batch_request_new(call, sizeof(ResultRequest), &base, &error);
    ResultRequest *request = (ResultRequest *)base;
    if (r >= 0)
        r = read_dictionary_keys(call, keys, request, &error);
    if (r >= 0) {
        request->batch.destroy = destroy_result_request;
        request->filter.limit = MIN(request->filter.limit ?: LIST_PAGE_DEFAULT, LIST_PAGE_MAX);
        request->deadline = deadline_after(request->wait_usec);
        start_query(request);
    }
    return request_make_result(r, &base, &error, ret_error);
}
