/* The service's counts of the followed items. They decide when a run is over and what its status is, because
 * items can also be cancelled without a result, and other clients can add or retry them. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "basic/clock.h"
#include "connection/reply.h"
#include "contract/settings.h"
#include "format/messages.h"
#include "format/task-text.h"
#include "map.h"

#define REFRESH_USEC USEC_PER_SEC

/* The interval is at least this multiple of the time that the call took. */
#define REFRESH_COST_FACTOR 100

/* While this client's input stays incomplete, a cancellation of items without tasks wakes no call. */
#define INCOMPLETE_REFRESH_USEC (5 * USEC_PER_SEC)

static uint64_t count_finished(const Map *map) {
    return sum_state_counts(map->results.counts, ~0U);
}

uint64_t totals_count_unfinished(const Map *map) {
    return usec_sub(map->totals.total + map->feed.added_count, count_finished(map));
}

bool totals_has_succeeded(const Map *map) {
    return map->results.part != 0 && map_has_added_all(map) && count_finished(map) == map->feed.item_count &&
           map->results.counts[EXECUTOR_TASK_SUCCEEDED] == map->feed.item_count;
}

void totals_init_resumed(Map *map, const ExecutorBatchInfo *batch) {
    map->totals.earlier_success_count = batch->counts[EXECUTOR_TASK_SUCCEEDED];
    map->totals.total = batch->total - map->totals.earlier_success_count;
}

void totals_exclude_successes(Map *map, uint64_t count) {
    map->totals.earlier_success_count += count;
    map->totals.total -= count;
}

void totals_invalidate(Map *map, bool is_urgent) {
    MapTotals *totals = &map->totals;
    totals->is_stale = true;
    if (is_urgent)
        totals->next_refresh_usec = 1;
    else if (totals->next_refresh_usec == 0)
        totals->next_refresh_usec = deadline_after(MIN(REFRESH_USEC, map->task.block_usec ?: REFRESH_USEC));
}

uint64_t totals_get_deadline(const Map *map) {
    const MapTotals *totals = &map->totals;
    if (totals->is_stale)
        return totals->next_refresh_usec;
    if (totals->blocked_since_usec > 0)
        return usec_add(totals->blocked_since_usec, map->task.block_usec);
    return map->feed.has_failed ? totals->next_refresh_usec + INCOMPLETE_REFRESH_USEC : USEC_INFINITY;
}

static const ExecutorPartInfo *find_part(const ExecutorBatchInfo *batch, uint64_t id) {
    for (size_t i = 0; i < batch->n_parts; i++)
        if (batch->parts[i].id == id)
            return &batch->parts[i];
    return NULL;
}

static int check_executor_full(Map *map, bool *ret) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_get_executor(map->client, map->executor, executor_blocking(&reply));
    if (r == 0)
        *ret = reply->executors->queue_size >= reply->executors->settings[SETTING_QUEUE_CAPACITY].number;
    return r;
}

/* --block limits how long no item may get a task in a full executor. The tasks that exist still run. */
static int check_block_timeout(Map *map, uint64_t pending_count, uint64_t admitted_count) {
    MapTotals *totals = &map->totals;
    bool is_full = false;
    bool applies =
        !map->options.is_observer && !map->loop.stop_reason && map->task.block_usec != USEC_INFINITY;
    int r = applies && pending_count > 0 ? check_executor_full(map, &is_full) : 0;
    uint64_t now = now_usec(CLOCK_MONOTONIC);
    if (TAKE(totals->admitted_count, admitted_count) != admitted_count || totals->blocked_since_usec == 0)
        totals->blocked_since_usec = now;
    if (!is_full)
        totals->blocked_since_usec = 0;
    if (!is_full || now - totals->blocked_since_usec < map->task.block_usec)
        return r;

    r = executor_client_cancel_pending_items(map->client, map->task.label, map->results.part,
                                             executor_blocking(NULL));
    if (r != 0)
        return r;
    report_block_timeout(map);
    return 0;
}

/* Counts the items at the end of an incomplete input that are too few for a command of -n. */
static uint64_t count_stalled(const ExecutorBatchInfo *batch, const Map *map) {
    uint64_t count = 0;
    for (const ExecutorPartInfo *part = batch->parts; part < batch->parts + batch->n_parts; part++)
        if ((map->results.part == 0 || map->results.part == part->id) && !part->input_complete &&
            (part->id == map->feed.part || !part->has_writer) &&
            part->items_per_task != EXECUTOR_ITEMS_AUTOMATIC && part->pending_count < part->items_per_task)
            count += part->pending_count;
    return count;
}

/* An item that was cancelled without a task is not in the finishing order. */
static int find_first_failure(Map *map, int *ret_code) {
    for (int pass = 0; pass < 2; pass++) {
        ExecutorResultFilter filter = {.part = map->results.part,
                                       .states = EXECUTOR_TASKS_UNSUCCESSFUL,
                                       .by_finish = pass == 0,
                                       .limit = 1,
                                       .per_task = true};
        _cleanup_reply_ ExecutorReply *reply = NULL;
        int r =
            executor_client_list_results(map->client, map->task.label, &filter, executor_blocking(&reply));
        if (r != 0 || reply->count > 0) {
            *ret_code = r == 0 && reply->results->code > 0 ? reply->results->code : EXIT_OTHER_FAILURE;
            return r;
        }
    }
    *ret_code = EXIT_OTHER_FAILURE;
    return 0;
}

static int finish_run(Map *map, const uint64_t counts[static EXECUTOR_TASK_STATE_COUNT]) {
    int code = 0, r = results_drain(map, false);
    if (r != 0 || (map->loop.stop_reason && !map->loop.is_stopping))
        return r;
    if (sum_state_counts(counts, EXECUTOR_TASKS_UNSUCCESSFUL) > 0 &&
        (map->status == 0 || map->options.is_observer))
        r = find_first_failure(map, &code);
    if (r != 0)
        return r;
    map->status = code ?: map->status;
    results_set_counts(map, counts, map->totals.earlier_success_count);
    map->totals.is_final = true;
    return 0;
}

static int apply_counts(Map *map, const ExecutorBatchInfo *batch) {
    MapTotals *totals = &map->totals;
    const ExecutorPartInfo *own = find_part(batch, map->feed.part);
    if (map->feed.part != 0 && !own)
        return print_error("The batch '%s' has been deleted.", map->task.label);
    bool is_part = own && map->results.part != 0;
    const uint64_t *counts = is_part ? own->counts : batch->counts;
    uint64_t total = sum_state_counts(counts, ~0U),
             unfinished = sum_state_counts(counts, EXECUTOR_TASKS_UNFINISHED);
    uint64_t pending_count = is_part ? own->pending_count : batch->pending_count;
    if (!map->feed.is_in_flight)
        totals->total = usec_sub(total, totals->earlier_success_count) - map->feed.added_count;
    totals->items_per_hour = batch->items_per_hour;
    totals->is_input_open = !batch->input_complete && batch->has_writer;
    resume_update(map, batch, unfinished == count_stalled(batch, map));

    /* Otherwise an endless input would be stored as cancelled items. */
    if (own && *own->stop_cause && !feed_is_finished(map) && !map->resume.needs_retry && !map->options.halt)
        map_request_stop(map, STOP_CANCELLED);

    if (!map_has_added_all(map) || (map->options.is_observer && totals->is_input_open) ||
        unfinished > count_stalled(batch, map))
        return check_block_timeout(map, pending_count, total - pending_count);
    if (map->options.detach && !map->loop.is_stopping)
        return 0;
    if (unfinished == 0 || map->options.is_observer)
        return finish_run(map, counts);
    totals_invalidate(map, true);
    return executor_client_cancel_batch(map->client, map->task.label, map->results.part,
                                        executor_blocking(NULL));
}

int totals_advance(Map *map) {
    MapTotals *totals = &map->totals;
    if (totals_has_succeeded(map)) {
        int r = results_drain(map, true);
        totals->is_final = r == 0;
        return r;
    }
    uint64_t start = now_usec(CLOCK_MONOTONIC);
    if (start < totals_get_deadline(map))
        return 0;

    /* A reply that arrives during the call changes the batch after the counts may have been taken. */
    bool was_in_flight = map->feed.is_in_flight;
    totals->is_stale = false;
    totals->next_refresh_usec = 0;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_get_batch(map->client, map->task.label, executor_blocking(&reply));
    if (r != 0 || was_in_flight != map->feed.is_in_flight) {
        totals_invalidate(map, true);
        return r;
    }
    totals->next_refresh_usec =
        deadline_after(MAX(REFRESH_USEC, (now_usec(CLOCK_MONOTONIC) - start) * REFRESH_COST_FACTOR));
    return apply_counts(map, reply->batches);
}
