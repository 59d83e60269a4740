/* executorctl tasks */
#include <inttypes.h>
#include <unistd.h>

#include "basic/cleanup.h"
#include "connection/reply.h"
#include "contract/names.h"
#include "contract/task-state.h"
#include "format/batch-text.h"
#include "format/json-records.h"
#include "format/json.h"
#include "format/messages.h"
#include "format/table.h"
#include "format/task-text.h"
#include "options/global-options.h"
#include "options/option.h"
#include "options/verb.h"
#include "selection/batches.h"
#include "selection/history.h"
#include "selection/tasks.h"
#include "task-table.h"

#define RECENT_TASKS_MAX 30

static uint32_t task_limit;
static bool show_all;

typedef struct Listing {
    Table table;
    JsonStream json;
    uint64_t count;
} Listing;

static int add_page(ExecutorClient *client, const ExecutorTaskInfo *tasks, size_t count, void *userdata) {
    Listing *listing = userdata;
    for (const ExecutorTaskInfo *task = tasks; task < tasks + count; task++)
        if (global.json)
            json_stream_add(&listing->json, json_from_task(task));
        else
            table_add_task(&listing->table, task, !global.executor, false);
    listing->count += count;
    if (listing->table.cells.size > LIST_PAGE_DEFAULT * 64)
        table_print(&listing->table);
    return ferror(stdout) ? EXIT_OTHER_FAILURE : 0;
}

/* Restricts `filter` to the newest `limit` tasks. `before_id` excludes later arrivals, and `after_id` stays 0
 * if no task is omitted. */
static int narrow_to_newest(ExecutorClient *client, ExecutorTaskFilter *filter, uint64_t limit) {
    ExecutorTaskFilter page = *filter;
    page.reverse = true;
    for (uint64_t remaining_count = limit + 1; remaining_count > 0;) {
        _cleanup_reply_ ExecutorReply *reply = NULL;
        page.limit = remaining_count < LIST_PAGE_DEFAULT ? (uint32_t)remaining_count : LIST_PAGE_DEFAULT;
        int r = executor_client_list_tasks(client, &page, executor_blocking(&reply));
        if (r < 0 || reply->count == 0)
            return r;
        filter->before_id = filter->before_id ?: reply->tasks->id + 1;
        page.before_id = reply->tasks[reply->count - 1].id;
        remaining_count -= reply->count;
    }
    filter->after_id = page.before_id;
    return 0;
}

/* With a long queue, the running tasks are older than filter.after_id. */
static int add_older_running(ExecutorClient *client, ExecutorTaskFilter filter, Listing *listing) {
    if (filter.states != 0 && !(filter.states & EXECUTOR_TASKS_IN(EXECUTOR_TASK_RUNNING)))
        return 0;
    filter.states = EXECUTOR_TASKS_IN(EXECUTOR_TASK_RUNNING);
    filter.before_id = TAKE(filter.after_id, 0) + 1;
    filter.limit = RECENT_TASKS_MAX;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    return executor_client_list_tasks(client, &filter, executor_blocking(&reply))
               ?: add_page(client, reply->tasks, reply->count, listing);
}

static int print_omitted_count(ExecutorClient *client, ExecutorTaskFilter filter, uint64_t shown_count) {
    filter.after_id = 0;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_count_tasks(client, &filter, executor_blocking(&reply));
    if (r == 0 && reply->count > shown_count) {
        _cleanup_free_ char *counts = format_state_counts(reply->counts);
        print_message("%" PRIu64 " of %" PRIu64 " shown (%s); --all lists all.", shown_count, reply->count,
                      counts);
    }
    return r;
}

static void print_items_without_task(const ExecutorBatchInfo *batch, const ExecutorTaskFilter *filter) {
    uint64_t counts[EXECUTOR_TASK_STATE_COUNT] = {[EXECUTOR_TASK_QUEUED] = batch_count_pending(batch, filter),
                                                  [EXECUTOR_TASK_CANCELLED] =
                                                      batch_count_skipped(batch, filter)};
    uint64_t total = sum_state_counts(counts, ~0U);
    _cleanup_free_ char *states = format_state_counts(counts),
                        *selector = format_label_option("--label", batch->label);
    if (total > 0)
        print_message("%" PRIu64 " item%s no task (%s). `executorctl results %s` lists every item.", total,
                      total == 1 ? " has" : "s have", states, selector);
}

/* Reports what a list by --label lacks. `batch` is NULL if the label names none. */
static int report_missing_tasks(ExecutorClient *client, const Selection *selection,
                                const ExecutorReply *batch) {
    if (!batch)
        return selection->filter.label ? history_report_deleted(client, selection, 0) : 0;
    print_items_without_task(batch->batches, &selection->filter);
    uint64_t deleted[EXECUTOR_TASK_STATE_COUNT];
    int r = batch_count_deleted(client, batch->batches, &selection->filter, deleted);
    if (r == 0)
        history_print_deleted(deleted);
    return r;
}

static int list_tasks(ExecutorClient *client, char **arguments) {
    _cleanup_(selection_clear) Selection selection = {};
    int r = selection_parse(arguments, &selection) ?: selection_check_ids(client, &selection);
    _cleanup_reply_ ExecutorReply *batch = NULL;
    if (r == 0 && selection.ids.size == 0)
        r = batch_find(client, selection.filter.label, &batch);
    if (r != 0)
        return r;
    if (task_limit > 0 && (show_all || selection.ids.size > 0))
        return print_usage_error("-n cannot be combined with --all or ids.");

    /* JSON output, and filtered output to a pipe, must be complete. */
    ExecutorTaskFilter *filter = &selection.filter;
    bool is_machine_output = global.json || ((filter->label || filter->states) && !isatty(STDOUT_FILENO));
    bool recent = task_limit == 0 && !show_all && selection.ids.size == 0 && !is_machine_output;
    if (recent || task_limit > 0)
        r = narrow_to_newest(client, filter, task_limit ?: RECENT_TASKS_MAX);
    else if (batch && !batch_is_finished(batch->batches))
        r = selection_exclude_later_tasks(client, &selection);

    Listing listing = {.table = {task_columns}};
    bool is_truncated = recent && filter->after_id > 0;
    if (r == 0 && is_truncated)
        r = add_older_running(client, *filter, &listing);
    if (r == 0)
        r = selection_visit_pages(client, &selection, add_page, &listing);

    if (r == 0 && global.json)
        json_stream_end(&listing.json);
    else if (r == 0 && listing.count > 0)
        table_print(&listing.table);
    else if (r == 0)
        print_message(selection_is_empty(&selection) ? "No tasks. `executorctl submit COMMAND` adds one."
                                                     : "No task matches.");
    table_clear(&listing.table);
    if (r == 0 && is_truncated)
        r = print_omitted_count(client, *filter, listing.count);
    return r ?: report_missing_tasks(client, &selection, batch);
}

static const char *parse_limit_option(const Option *option, const char *value) {
    return parse_count_option(option, value) || task_limit == 0 ? "an integer from 1 to 4294967295" : NULL;
}

const Verb verb_tasks = {
    .name = "tasks",
    .arguments = "[OPTIONS] [ID...]",
    .summary = "List tasks",
    .details = "It shows the 30 newest and those that are running. With --json, or with --label\n"
               "or --state into a pipe, it lists all that match.\n",
    .examples = "executorctl tasks\n"
                "executorctl tasks -e builds --state failed,timed-out\n"
                "executorctl tasks --label gz --json | jq '.[].Id'\n",
    .options = {selection_option_table,
                (const Option[]){
                    {'n', "limit", "N", parse_limit_option, &task_limit, "The newest N"},
                    {'a', "all", NULL, parse_flag_option, &show_all, "All that match"},
                    {},
                }},
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .run = list_tasks,
};
