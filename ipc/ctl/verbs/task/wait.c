/* executorctl wait */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/units.h"
#include "connection/reply.h"
#include "connection/service.h"
#include "contract/names.h"
#include "contract/task-state.h"
#include "format/allocation.h"
#include "format/batch-text.h"
#include "format/json-records.h"
#include "format/json.h"
#include "format/messages.h"
#include "format/task-text.h"
#include "format/values.h"
#include "options/global-options.h"
#include "options/option.h"
#include "options/verb.h"
#include "selection/batches.h"
#include "selection/history.h"
#include "selection/ownership.h"
#include "selection/tasks.h"

#define FAILURES_PRINTED_MAX 10
#define ITEM_COLUMNS_MAX 200
#define WAITS_IN_FLIGHT_MAX 1000

static uint64_t timeout_usec = USEC_INFINITY;

typedef struct WaitResult {
    uint64_t deadline;
    uint64_t counts[EXECUTOR_TASK_STATE_COUNT];
    uint64_t failure_count;
    bool has_parts; /* the selection includes items of a batch */
    int status;     /* of the first task that did not succeed */
} WaitResult;

static uint64_t get_remaining_usec(const WaitResult *result) {
    return result->deadline == USEC_INFINITY ? USEC_INFINITY
                                             : usec_sub(result->deadline, now_usec(CLOCK_MONOTONIC));
}

static int report_timeout(void) {
    char duration[UNITS_TEXT_MAX];
    print_message("Still unfinished after %s. The tasks continue; wait again, or cancel them.",
                  format_timespan(duration, timeout_usec));
    return EXIT_TIMED_OUT;
}

/* The Wait call for one id. */
typedef struct PendingWait {
    uint64_t id;
    bool is_in_flight, has_reply;
    int error;
    char *message; /* with `error` */
    ExecutorTaskState state;
    int code;
} PendingWait;

static void on_wait_reply(const ExecutorReply *reply, void *userdata) {
    PendingWait *wait = userdata;
    wait->is_in_flight = false;
    if (!connection_was_lost(reply->error))
        *wait = (PendingWait){wait->id,
                              .has_reply = true,
                              .error = reply->error,
                              .message = reply->error < 0 ? check_alloc(strdup(reply->message)) : NULL,
                              .state = reply->state,
                              .code = reply->code};
}

/* Returns when waits[0] has its reply. Later waits are sent concurrently, because the service replies to a
 * pending Wait before it can delete the task. *sent_count is the number sent on this connection. */
static int await_first_reply(ExecutorClient *client, const WaitResult *result, PendingWait *waits,
                             size_t count, size_t *sent_count) {
    int r = 0;
    while (r == 0 && !waits[0].has_reply) {
        for (; r == 0 && *sent_count < count && executor_client_in_flight(client) < WAITS_IN_FLIGHT_MAX;
             ++*sent_count) {
            PendingWait *wait = &waits[*sent_count];
            if (wait->has_reply || wait->is_in_flight)
                continue;
            r = executor_client_wait(client, wait->id, get_remaining_usec(result),
                                     executor_async(on_wait_reply, wait));
            wait->is_in_flight = r == 0;
        }
        if (r == 0)
            r = waits[0].is_in_flight ? service_poll(client, -1) : waits[0].has_reply ? 0 : -ENOTCONN;
    }
    if (r != 0)
        *sent_count = 0;
    return r;
}

static void print_failure(ExecutorClient *client, const PendingWait *wait) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    if (executor_client_get_task(client, wait->id, executor_blocking(&reply)) < 0) {
        print_message("Task %" PRIu64 " %s: status %d", wait->id, executor_task_state_name(wait->state),
                      wait->code);
        return;
    }
    print_task_result(reply->tasks);
    if (reply->tasks->retried_as > 0)
        print_message("It was retried; `executorctl wait %" PRIu64 "` gives the result of its retry.",
                      reply->tasks->retried_as);
}

static int record_task_result(ExecutorClient *client, WaitResult *result, const PendingWait *wait) {
    if (wait->error < 0) {
        int status = report_client_error(wait->error, wait->message);
        result->status = result->status ?: status;
        return wait->error == -ESRCH ? 0 : status;
    }
    if (wait->code < 0)
        return report_timeout();

    result->counts[wait->state]++;
    result->status = result->status ?: wait->code;
    if (wait->code != 0 && ++result->failure_count <= FAILURES_PRINTED_MAX)
        print_failure(client, wait);
    return 0;
}

static int wait_for_ids(ExecutorClient *client, ExecutorNumbers ids, WaitResult *result) {
    _cleanup_free_ PendingWait *waits = check_alloc(calloc(ids.count + 1, sizeof(*waits)));
    for (size_t i = 0; i < ids.count; i++)
        waits[i].id = ids.values[i];

    /* After an error the connection is not processed again, so no callback uses the freed `waits`. */
    int r = 0;
    for (size_t i = 0, sent_count = 0; r == 0 && i<ids.count; i++, sent_count -= sent_count> 0)
        r = CALL_WITH_RECONNECT(client,
                                await_first_reply(client, result, waits + i, ids.count - i, &sent_count))
                ?: record_task_result(client, result, &waits[i]);
    for (size_t i = 0; i < ids.count; i++)
        free(waits[i].message);
    return r;
}

/* An unsuccessful deleted task counts as a failure, with EXIT_OTHER_FAILURE because its code is unknown. */
static void record_deleted_tasks(const uint64_t counts[static EXECUTOR_TASK_STATE_COUNT],
                                 WaitResult *result) {
    for (int state = 0; state < EXECUTOR_TASK_STATE_COUNT; state++)
        result->counts[state] += counts[state];
    if (sum_state_counts(counts, EXECUTOR_TASKS_UNSUCCESSFUL) == 0)
        return;
    history_print_deleted(counts);
    result->status = result->status ?: EXIT_OTHER_FAILURE;
}

/* Waits for ids, or for the tasks that currently match --state. */
static int wait_for_listed_tasks(ExecutorClient *client, const Selection *selection, WaitResult *result) {
    if (!selection_has_filter(selection))
        return wait_for_ids(client, selection_get_ids(selection), result);

    _cleanup_(selection_clear) Selection matching = {};
    uint64_t deleted[EXECUTOR_TASK_STATE_COUNT];
    int r = selection_check_ids(client, selection) ?: selection_collect_ids(client, selection, &matching.ids);
    if (r == 0)
        r = history_count_deleted(client, selection, deleted);
    if (r != 0)
        return r;
    if (matching.ids.size == 0 && selection->ids.size > 0)
        return print_error("None of these tasks matches -e, --label and --state. Give the ids alone.");

    r = wait_for_ids(client, selection_get_ids(&matching), result);
    if (r == 0 && sum_state_counts(deleted, EXECUTOR_TASKS_UNSUCCESSFUL) == 0)
        history_print_deleted(deleted);
    if (r == 0)
        record_deleted_tasks(deleted, result);
    return r;
}

static int await_idle(ExecutorClient *client, const char *executor, const WaitResult *result) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r =
        executor_client_await_idle(client, executor, get_remaining_usec(result), executor_blocking(&reply));
    return r == 0 && !reply->reached ? report_timeout() : r;
}

/* Waits for the newest unfinished task repeatedly. It usually finishes last, so few iterations are needed. */
static int await_label(ExecutorClient *client, ExecutorTaskFilter filter, const WaitResult *result) {
    filter.states = EXECUTOR_TASKS_UNFINISHED;
    filter.reverse = true;
    filter.limit = 1;
    for (;;) {
        _cleanup_reply_ ExecutorReply *newest = NULL, *wait_reply = NULL;
        int r = executor_client_list_tasks(client, &filter, executor_blocking(&newest));
        if (r != 0 || newest->count == 0)
            return r;
        r = executor_client_wait(client, newest->tasks->id, get_remaining_usec(result),
                                 executor_blocking(&wait_reply));
        if (r != 0 && r != -ESRCH)
            return r;
        if (r == 0 && wait_reply->code < 0)
            return report_timeout();
    }
}

static int print_failures(ExecutorClient *client, ExecutorTaskFilter filter, WaitResult *result) {
    filter.states = EXECUTOR_TASKS_UNSUCCESSFUL;
    filter.limit = FAILURES_PRINTED_MAX;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r =
        CALL_WITH_RECONNECT(client, executor_client_list_tasks(client, &filter, executor_blocking(&reply)));
    if (r != 0)
        return r;
    for (size_t i = 0; i < reply->count; i++)
        print_task_result(&reply->tasks[i]);
    result->status = reply->count > 0 ? reply->tasks->code : EXIT_OTHER_FAILURE;
    return 0;
}

static void print_next_steps(const ExecutorTaskFilter *filter, uint64_t retryable_count) {
    _cleanup_free_ char *selector =
        format_label_option(filter->label ? "--label" : "-e", filter->label ?: filter->executor);
    if (retryable_count > 0)
        print_message("`executorctl retry %s` runs %s again; `executorctl clean %s` deletes the results.",
                      selector, retryable_count == 1 ? "it" : "them", selector);
    else
        print_message("`executorctl clean %s` deletes the results.", selector);
}

/* Waits for a label or an executor. The result of a retried task is that of its retry. */
static int wait_for_filter(ExecutorClient *client, ExecutorTaskFilter filter, WaitResult *result) {
    filter.retried = EXECUTOR_RETRIED_NO;
    uint64_t max_count = 0;

    /* Between two windows of a batch, an executor has items to run but no unfinished task. */
    int r = filter.label ? 0 : CALL_WITH_RECONNECT(client, await_idle(client, filter.executor, result));
    if (r != 0)
        return r;
    for (;;) {
        _cleanup_reply_ ExecutorReply *reply = NULL;
        r = CALL_WITH_RECONNECT(client,
                                executor_client_count_tasks(client, &filter, executor_blocking(&reply)));
        if (r != 0)
            return r;
        memcpy(result->counts, reply->counts, sizeof(result->counts));
        max_count = reply->count > max_count ? reply->count : max_count;
        if (sum_state_counts(reply->counts, EXECUTOR_TASKS_UNFINISHED) == 0)
            break;
        r = CALL_WITH_RECONNECT(client, filter.label ? await_label(client, filter, result)
                                                     : await_idle(client, filter.executor, result));
        if (r != 0)
            return r;
    }

    uint64_t deleted[EXECUTOR_TASK_STATE_COUNT];
    result->failure_count = sum_state_counts(result->counts, EXECUTOR_TASKS_UNSUCCESSFUL);
    r = result->failure_count > 0 ? print_failures(client, filter, result) : 0;
    if (r == 0)
        r = history_count_deleted(client, &(Selection){filter}, deleted);
    if (r != 0)
        return r;

    record_deleted_tasks(deleted, result);
    if (result->status != 0)
        print_next_steps(&filter, result->failure_count);
    if (sum_state_counts(result->counts, ~0U) > 0)
        return 0;
    if (max_count > 0)
        return print_error(
            "The tasks have ended, but their results were deleted from the history. Raise HistoryLimit.");
    return filter.label && !result->has_parts ? batch_report_unknown(filter.label) : 0;
}

/* Batches */

typedef struct FailureListing {
    ExecutorClient *client;
    WaitResult *result;
    uint64_t count, last_id;
} FailureListing;

static int print_item_failure(const ExecutorItemResult *item, void *userdata) {
    FailureListing *listing = userdata;
    listing->result->status = listing->result->status ?: item->code;
    bool shares_task = item->id > 0 && TAKE(listing->last_id, item->id) == item->id;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    if (!shares_task && item->id > 0 &&
        executor_client_get_task(listing->client, item->id, executor_blocking(&reply)) == 0) {
        print_task_result(reply->tasks);
    } else if (!shares_task) {
        _cleanup_free_ char *fields = format_item_fields(item, ITEM_COLUMNS_MAX);
        _cleanup_free_ char *outcome = format_item_outcome(item);
        print_message("Item %s: %s", fields, outcome);
    }
    return ++listing->count < FAILURES_PRINTED_MAX ? 0 : VISIT_STOP;
}

static int report_batch_failures(ExecutorClient *client, const ExecutorBatchInfo *batch, WaitResult *result) {
    FailureListing listing = {client, result};
    int r = batch_visit_items(client, batch, EXECUTOR_TASKS_UNSUCCESSFUL, print_item_failure, &listing);
    if (r != 0)
        return r;

    /* A deleted plain task has no result to list. */
    if (listing.count < result->failure_count && result->failure_count <= FAILURES_PRINTED_MAX) {
        _cleanup_free_ char *counts = format_state_counts(batch->counts);
        print_message("Total: %s. `clean` or the history limits deleted %" PRIu64
                      " of the unsuccessful tasks.",
                      counts, result->failure_count - listing.count);
    }
    result->status = result->status ?: EXIT_OTHER_FAILURE;
    print_next_steps(&(ExecutorTaskFilter){.label = batch->label},
                     listing.count > 0 ? result->failure_count : 0);
    return 0;
}

static int wait_for_batch(ExecutorClient *client, const char *label, WaitResult *result) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = CALL_WITH_RECONNECT(client, executor_client_wait_batch(client, label, get_remaining_usec(result),
                                                                   executor_blocking(&reply)));
    if (r != 0 || !reply->reached)
        return r ?: report_timeout();

    const ExecutorBatchInfo *batch = reply->batches;
    memcpy(result->counts, batch->counts, sizeof(result->counts));
    result->failure_count = sum_state_counts(batch->counts, EXECUTOR_TASKS_UNSUCCESSFUL);
    r = result->failure_count > 0 ? report_batch_failures(client, batch, result) : 0;
    if (r == 0 && !batch->input_complete) {
        batch_print_abandoned(label);
        result->status = result->status ?: EXIT_OTHER_FAILURE;
    }
    return r;
}

/* No result follows INT64_MAX, so the call returns only when the part has finished. */
static int await_part(ExecutorClient *client, const char *label, uint64_t part, const WaitResult *result) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    ExecutorResultFilter filter = {.part = part,
                                   .by_finish = true,
                                   .finished_after = INT64_MAX,
                                   .wait_usec = get_remaining_usec(result)};
    int r = executor_client_list_results(client, label, &filter, executor_blocking(&reply));
    return r == 0 && !reply->reached ? report_timeout() : r;
}

/* Whether a wait for `filter` covers all of `part`. An item without a task counts as queued. */
static bool selects_whole_part(const ExecutorTaskFilter *filter, const ExecutorPartInfo *part) {
    return filter->states == 0 ||
           (filter->states & EXECUTOR_TASKS_IN(EXECUTOR_TASK_QUEUED) && part->pending_count > 0);
}

/* Adds the items that a list of tasks misses to a wait for --label with -e or --state. */
static int wait_for_parts(ExecutorClient *client, const ExecutorBatchInfo *batch,
                          const ExecutorTaskFilter *filter, WaitResult *result, int *ret_status) {
    int r = 0;
    for (const ExecutorPartInfo *part = batch->parts; r == 0 && part < batch->parts + batch->n_parts; part++)
        if (part_matches_executor(part, filter->executor) && selects_whole_part(filter, part))
            r = CALL_WITH_RECONNECT(client, await_part(client, batch->label, part->id, result));

    _cleanup_reply_ ExecutorReply *reply = NULL;
    r = r ?: batch_get(client, batch->label, &reply);
    for (size_t i = 0; r == 0 && i < batch->n_parts && i < reply->batches->n_parts; i++) {
        const ExecutorPartInfo *part = &reply->batches->parts[i];
        if (!part_matches_executor(part, filter->executor))
            continue;
        bool is_whole = selects_whole_part(filter, &batch->parts[i]);
        result->has_parts = true;
        if (sum_state_counts(part->counts, EXECUTOR_TASKS_UNSUCCESSFUL & (is_whole ? ~0U : filter->states)) >
                0 ||
            (is_whole && !part->input_complete))
            *ret_status = EXIT_OTHER_FAILURE;
    }
    return r;
}

static int wait_for_selection(ExecutorClient *client, const Selection *selection, WaitResult *result) {
    const ExecutorTaskFilter *filter = &selection->filter;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = selection->ids.size > 0 ? 0 : batch_find(client, filter->label, &reply), part_status = 0;

    /* An item keeps its exit status when its task is deleted, but a plain task does not. */
    if (reply && reply->batches->n_parts == 0)
        executor_client_retain_results(client, filter->label, 0, 0, executor_blocking(NULL));
    if (reply && !filter->executor && !filter->states)
        return wait_for_batch(client, filter->label, result);

    /* Root also selects the tasks of other users' batches, so a label without a batch can still match. */
    if (reply)
        r = wait_for_parts(client, reply->batches, filter, result, &part_status);
    else if (r == 0 && filter->label && selection->ids.size == 0 && !uses_system_service())
        r = batch_report_unknown(filter->label);
    if (r == 0)
        r = selection->ids.size > 0 || filter->states ? wait_for_listed_tasks(client, selection, result)
                                                      : wait_for_filter(client, *filter, result);
    if (r == 0 && result->status == 0 && part_status != 0) {
        _cleanup_free_ char *selector = format_label_option("--label", filter->label);
        result->status = print_error("Not every item has succeeded. See `executorctl status %s`.", selector);
    }
    return r;
}

static int wait_for_tasks(ExecutorClient *client, char **arguments) {
    _cleanup_(selection_clear) Selection selection = {};
    int r = selection_parse(arguments, &selection);
    if (r != 0)
        return r;
    if (selection_is_empty(&selection))
        selection.filter.executor = DEFAULT_EXECUTOR;

    WaitResult result = {.deadline = deadline_after(timeout_usec)};
    r = wait_for_selection(client, &selection, &result);
    if (r != 0)
        return r;

    if (result.failure_count > FAILURES_PRINTED_MAX) {
        _cleanup_free_ char *counts = format_state_counts(result.counts);
        print_message("Total: %s.", counts);
    }
    if (global.json)
        json_print(json_set(json_set(json_new_object(), "Code", json_from_int64(result.status)), "Counts",
                            json_from_state_counts(result.counts)));
    return result.status;
}

const Verb verb_wait = {
    .name = "wait",
    .arguments = "[OPTIONS] [ID...]",
    .summary = "Wait until tasks have ended",
    .details = "The exit status is 0 if all succeeded, else that of the first that did not.\n"
               "With --label or -e alone it waits until none is unfinished, and evaluates all,\n"
               "deleted ones too; a task that was retried then has the result of its retry.\n"
               "With --label it also waits for the end of the input of `map`.\n",
    .examples = "executorctl wait 12 13\n"
                "executorctl wait --label gz\n"
                "executorctl wait -e builds --timeout 10min\n",
    .options = {selection_option_table,
                (const Option[]){
                    {'t', "timeout", "SPAN", parse_timespan_option, &timeout_usec,
                     "Time out after this long, with status 124"},
                    {},
                }},
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .run = wait_for_tasks,
};
