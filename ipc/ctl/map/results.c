/* Counts and prints results in finishing order. With -k, a second cursor prints them by index; until then
 * their output stays in the store.
 *
 * Both cursors are positions in the stored batch, so they stay valid across a restart of the daemon. The
 * asynchronous call only signals that a result exists: a blocking call reads the page. */
#include <errno.h>
#include <sys/param.h>

#include "basic/clock.h"
#include "connection/reply.h"
#include "connection/service.h"
#include "format/task-text.h"
#include "map.h"
#include "options/global-options.h"

#define PAGE_ROWS 1000

/* While many tasks are left, the next collection is delayed, so that one call fetches many results. The delay
 * shrinks with that number, so the end of the batch is seen at once. */
#define COALESCE_USEC_PER_TASK 50
#define COALESCE_USEC_MAX (50 * USEC_PER_MSEC)
#define COALESCE_TASKS_MIN 32

static int compare_positions(ItemPosition a, ItemPosition b) {
    return COMPARE(a.part, b.part) ?: COMPARE(a.index, b.index);
}

void results_start_after(Map *map, uint64_t finish_sequence) {
    MapResults *results = &map->results;
    results->start_sequence = results->finish_sequence = results->released_sequence = finish_sequence;
}

void results_follow_part(Map *map, uint64_t id) {
    map->results.part = map->results.next_print.part = id;
}

void results_expect_more(Map *map) {
    map->results.is_drained = false;
    totals_invalidate(map, map->loop.is_stopping || (map->options.resume && map_has_added_all(map)));
    live_request_scan(map);
}

ExecutorResultFilter results_make_filter(const Map *map) {
    return (ExecutorResultFilter){
        .part = map->results.part, .limit = PAGE_ROWS, .per_task = !map->options.tag};
}

bool results_read_task(const ExecutorReply *reply, size_t *offset, TaskRows *ret) {
    if (*offset == reply->count)
        return false;
    *ret = (TaskRows){&reply->results[(*offset)++], 1};
    for (; *offset < reply->count && ret->first->id != 0 && reply->results[*offset].id == ret->first->id;
         ++*offset)
        ret->count++;
    return true;
}

static void ignore_reply(const ExecutorReply *reply, void *userdata) {
}

static int move_retention(Map *map, ExecutorCompletion completion) {
    uint64_t sequence = map->options.detach ? INT64_MAX : map->results.released_sequence;
    return executor_client_retain_results(map->client, map->task.label, sequence, 0, completion);
}

int results_retain(Map *map) {
    return move_retention(map, executor_blocking(NULL));
}

/* A journal refers to tasks, so those stay until the end. */
static int release_through(Map *map, uint64_t sequence) {
    if (sequence <= map->results.released_sequence || map->resume.journal)
        return 0;
    map->results.released_sequence = sequence;
    return move_retention(map, executor_async(ignore_reply, NULL));
}

/* Once loop.stop_reason is set, printing pauses until the tasks have been cancelled. */
static bool should_pause_printing(const Map *map) {
    return map->loop.stop_reason && !map->loop.is_stopping;
}

/* Another submitter's task took the item's position in a full queue. */
static bool should_requeue(const Map *map, const ExecutorItemResult *result) {
    return result->state == EXECUTOR_TASK_DISCARDED && result->part != 0 && !map->options.is_observer &&
           !map->loop.stop_reason;
}

/* The item was cancelled before it had a task, or imported. */
static bool is_recorded_outcome(const ExecutorItemResult *result) {
    return result->id == 0 && result->state != EXECUTOR_TASK_FAILED;
}

static int print_result(Map *map, const TaskRows *rows) {
    const ExecutorItemResult *result = rows->first;
    if (is_recorded_outcome(result) || (map->loop.is_stopping && result->state == EXECUTOR_TASK_CANCELLED))
        return 0;
    map->results.deleted_output_count += result->is_deleted && (result->output_bytes > 0 || global.json);
    int r = result->is_deleted || result->id == 0 ? 0 : output_print_task(map, rows);
    if (r != 0)
        return r;
    live_remove_task(map, result->id);
    if (result->state != EXECUTOR_TASK_SUCCEEDED)
        report_failure(map, result);
    return 0;
}

static int count_result(Map *map, const TaskRows *rows) {
    const ExecutorItemResult *result = rows->first;
    MapResults *results = &map->results;
    if (is_recorded_outcome(result) && map->options.resume)
        return 0;
    if (should_requeue(map, result)) {
        totals_invalidate(map, false);
        return executor_client_retry_batch(
            map->client, map->task.label, EXECUTOR_TASKS_IN(EXECUTOR_TASK_DISCARDED), true,
            &(ExecutorTaskOptions){.halt_group = map->task.halt_group}, executor_blocking(NULL));
    }
    int r = map->options.keep_order ? 0 : print_result(map, rows);
    if (r != 0)
        return r;

    ItemPosition position = {result->part, result->first_index};
    if (compare_positions(position, results->last_counted) > 0)
        results->last_counted = position;
    results->counts[result->state] += result->item_count;
    if (!map->options.is_observer)
        map_record_failure(map, result->code);
    if (result->code != 0 && map->options.halt)
        map_request_stop(map, STOP_HALT);
    return 0;
}

static int count_page(Map *map, size_t *ret_count) {
    ExecutorResultFilter filter = results_make_filter(map);
    filter.by_finish = true;
    filter.finished_after = map->results.finish_sequence;
    filter.with_output = !map->options.keep_order;
    filter.per_task |= map->options.keep_order;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_list_results(map->client, map->task.label, &filter, executor_blocking(&reply));
    if (r != 0)
        return r;

    size_t offset = 0;
    for (TaskRows rows; !should_pause_printing(map) && results_read_task(reply, &offset, &rows);) {
        r = count_result(map, &rows);
        if (r != 0)
            return r;
        map->results.finish_sequence = rows.first[rows.count - 1].finish_sequence;
    }
    map->results.is_drained = reply->reached;
    *ret_count = reply->count;
    return 0;
}

/* With -k, the items of later parts wait while an earlier part can still grow. */
static int check_earlier_parts(Map *map, uint64_t next_part, bool *ret_are_printed) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_get_batch(map->client, map->task.label, executor_blocking(&reply));
    if (r != 0)
        return r;
    ItemPosition next = map->results.next_print;
    *ret_are_printed = true;
    for (size_t i = 0; i < reply->batches->n_parts; i++) {
        const ExecutorPartInfo *part = &reply->batches->parts[i];
        bool can_grow =
            part->id == map->feed.part ? !feed_is_finished(map) : !part->input_complete && part->has_writer;
        if (part->id >= next.part && part->id < next_part &&
            (can_grow || part->item_count > (part->id == next.part ? next.index : 0)))
            *ret_are_printed = false;
    }
    return 0;
}

/* `is_last` means that nothing is unfinished. */
static int print_page_in_order(Map *map, bool is_last, bool *ret_has_more) {
    MapResults *results = &map->results;
    ExecutorResultFilter filter = results_make_filter(map);
    filter.from_part = results->next_print.part;
    filter.from_index = results->next_print.index;
    filter.until_unfinished = !is_last;
    filter.with_output = true;
    if (is_last && map->loop.is_stopping)
        filter.states = EXECUTOR_TASKS_IN(EXECUTOR_TASK_SUCCEEDED) |
                        (EXECUTOR_TASKS_UNSUCCESSFUL & ~EXECUTOR_TASKS_IN(EXECUTOR_TASK_CANCELLED));
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_list_results(map->client, map->task.label, &filter, executor_blocking(&reply));
    if (r != 0)
        return r;

    size_t offset = 0;
    *ret_has_more = reply->count > 0;
    for (TaskRows rows; results_read_task(reply, &offset, &rows);) {
        const ExecutorItemResult *result = rows.first;
        *ret_has_more = !should_pause_printing(map) && (is_last || !should_requeue(map, result));
        if (*ret_has_more && !is_last && result->part != results->next_print.part)
            r = check_earlier_parts(map, result->part, ret_has_more);
        if (r == 0 && *ret_has_more && result->finish_sequence > results->start_sequence)
            r = print_result(map, &rows);
        if (r != 0 || !*ret_has_more)
            return r;
        results->next_print =
            (ItemPosition){result->part, MAX(result->first_index + result->item_count, result->index + 1)};
    }
    return 0;
}

static int print_in_order(Map *map, bool is_last) {
    MapResults *results = &map->results;

    /* Items that are about to be retried must not be passed, and a stop cancels too many to list. */
    bool has_more = is_last || (!map->resume.needs_retry && !map->loop.stop_reason);
    int r = 0;
    while (r == 0 && has_more &&
           (is_last || compare_positions(results->next_print, results->last_counted) <= 0))
        r = print_page_in_order(map, is_last, &has_more);

    if (r != 0 || compare_positions(results->next_print, results->checkpoint) <= 0)
        return r;
    results->checkpoint = results->last_counted;
    return release_through(map, TAKE(results->checkpoint_sequence, results->finish_sequence));
}

static void on_result_available(const ExecutorReply *reply, void *userdata) {
    MapResults *results = userdata;
    results->is_waiting = false;
    results->needs_collection = true;
}

static int start_waiting(Map *map) {
    ExecutorResultFilter filter = {.part = map->results.part,
                                   .by_finish = true,
                                   .finished_after = map->results.finish_sequence,
                                   .limit = 1,
                                   .per_task = true,
                                   .wait_usec = EXECUTOR_CLIENT_FOREVER};
    int r = executor_client_list_results(map->client, map->task.label, &filter,
                                         executor_async(on_result_available, &map->results));
    map->results.is_waiting = r == 0;
    return r;
}

/* -X has few tasks for its items. */
static uint64_t get_coalescing_delay(const Map *map) {
    size_t items_per_task = map->source ? source_get_items_per_task(map->source) : 1;
    uint64_t task_count = items_per_task > 0 ? totals_count_unfinished(map) / items_per_task : 0;
    if (task_count < COALESCE_TASKS_MIN || map->loop.is_stopping || map->options.line_buffer)
        return 0;
    return MIN(task_count * COALESCE_USEC_PER_TASK, COALESCE_USEC_MAX);
}

static int collect_results(Map *map) {
    MapResults *results = &map->results;
    size_t count = 0;
    int r = count_page(map, &count)
                ?: map->options.keep_order ? print_in_order(map, false)
                                           : release_through(map, results->finish_sequence);
    output_flush(map);
    if (r != 0)
        return r;

    uint64_t delay = count >= PAGE_ROWS ? 0 : get_coalescing_delay(map);
    results->needs_collection =
        count >= PAGE_ROWS || (count > 0 && (delay > 0 || should_pause_printing(map)));
    results->next_collection_usec = count > 0 ? deadline_after(delay) : 0;
    if (count > 0)
        live_request_scan(map);

    /* While the input is incomplete, the service does not report that the batch has ended. */
    bool may_have_ended =
        map->loop.is_stopping || (map_has_added_all(map) && totals_count_unfinished(map) == 0);
    totals_invalidate(map, results->is_drained || (may_have_ended && !results->needs_collection));
    return 0;
}

int results_advance(Map *map) {
    const MapResults *results = &map->results;
    int r = results->needs_collection && now_usec(CLOCK_MONOTONIC) >= results->next_collection_usec
                ? collect_results(map)
                : 0;
    bool should_wait = !results->needs_collection && !results->is_waiting && !results->is_drained;
    return r == 0 && should_wait && !totals_has_succeeded(map) ? start_waiting(map) : r;
}

uint64_t results_get_deadline(const Map *map) {
    const MapResults *results = &map->results;
    if (results->needs_collection)
        return results->next_collection_usec;
    return results->is_waiting || results->is_drained ? USEC_INFINITY : 0;
}

int results_drain(Map *map, bool is_counted) {
    int r = 0;
    for (size_t count = !is_counted; r == 0 && count > 0 && !should_pause_printing(map);)
        r = count_page(map, &count);
    bool is_printed = is_counted && map->results.next_print.index == map->feed.item_count;
    if (r == 0 && map->options.keep_order && !is_printed)
        r = print_in_order(map, true);
    output_flush(map);
    return r;
}

void results_set_counts(Map *map, const uint64_t counts[static EXECUTOR_TASK_STATE_COUNT],
                        uint64_t earlier_count) {
    for (int state = 0; state < EXECUTOR_TASK_STATE_COUNT; state++)
        map->results.counts[state] =
            usec_sub(counts[state], state == EXECUTOR_TASK_SUCCEEDED ? earlier_count : 0);
}
