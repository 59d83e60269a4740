#include "batch-table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/strv.h"
#include "connection/reply.h"
#include "format/allocation.h"
#include "format/json-records.h"
#include "format/json.h"
#include "format/progress.h"
#include "format/table.h"
#include "format/task-text.h"
#include "format/values.h"
#include "options/global-options.h"
#include "selection/batches.h"

#define BAR_COLUMNS_MIN 10
#define BAR_COLUMNS_MAX 30
#define NAME_COLUMNS_MIN 12

/* Fetching */

static bool row_has_executor(const BatchRow *row, const char *name) {
    STRV_FOREACH(executor, row->executors)
        if (strcmp(*executor, name) == 0)
            return true;
    return false;
}

/* With an `executor`, finds a plain task only in that one. */
static int fetch_executors(BatchRow *row, ExecutorClient *client, const char *executor) {
    const ExecutorBatchInfo *batch = row->batch;
    for (size_t i = 0; i < batch->n_parts; i++)
        if (!row_has_executor(row, batch->parts[i].executor))
            check_oom(strv_append(&row->executors, batch->parts[i].executor));
    if (batch->n_parts > 0)
        return 0;

    _cleanup_reply_ ExecutorReply *reply = NULL;
    ExecutorTaskFilter filter = {.executor = executor, .label = batch->label, .limit = 1, .reverse = true};
    int r = executor_client_list_tasks(client, &filter, executor_blocking(&reply));
    if (r == 0 && reply->count > 0)
        check_oom(strv_append(&row->executors, reply->tasks->executor));
    return r;
}

static int add_rows(BatchList *list, ExecutorClient *client, size_t count, const char *executor,
                    bool only_unfinished) {
    list->rows = check_alloc(calloc(count + 1, sizeof(BatchRow)));
    for (size_t i = 0; i < count; i++) {
        BatchRow row = {&list->reply->batches[i]};
        if (only_unfinished && batch_is_finished(row.batch))
            continue;
        int r = fetch_executors(&row, client, executor);
        if (r == 0 && (!executor || row_has_executor(&row, executor)))
            list->rows[list->count++] = row;
        else
            strv_free(row.executors);
        if (r != 0)
            return r;
    }
    return 0;
}

int batch_list_fetch(BatchList *list, ExecutorClient *client, const char *executor, bool only_unfinished) {
    return executor_client_list_batches(client, executor_blocking(&list->reply))
               ?: add_rows(list, client, list->reply->count, executor, only_unfinished);
}

int batch_list_fetch_label(BatchList *list, ExecutorClient *client, const char *label) {
    return batch_get(client, label, &list->reply) ?: add_rows(list, client, 1, NULL, false);
}

void batch_list_clear(BatchList *list) {
    for (size_t i = 0; i < list->count; i++)
        strv_free(list->rows[i].executors);
    free(list->rows);
    executor_reply_free(list->reply);
}

/* Values */

static uint64_t count_finished(const ExecutorBatchInfo *batch) {
    return sum_state_counts(batch->counts, ~EXECUTOR_TASKS_UNFINISHED);
}

static uint64_t count_failed(const ExecutorBatchInfo *batch) {
    return sum_state_counts(batch->counts, EXECUTOR_TASKS_UNSUCCESSFUL) -
           batch->counts[EXECUTOR_TASK_CANCELLED];
}

const char *batch_get_state_name(const ExecutorBatchInfo *batch) {
    for (int state = EXECUTOR_TASK_RUNNING; state >= 0; state--)
        if (batch->counts[state] > 0)
            return executor_task_state_name((ExecutorTaskState)state);
    if (!batch->input_complete)
        return batch->has_writer ? "reading" : "incomplete";
    return executor_task_state_name(count_failed(batch) > 0                      ? EXECUTOR_TASK_FAILED
                                    : batch->counts[EXECUTOR_TASK_CANCELLED] > 0 ? EXECUTOR_TASK_CANCELLED
                                                                                 : EXECUTOR_TASK_SUCCEEDED);
}

Colour batch_get_colour(const ExecutorBatchInfo *batch) {
    if (count_failed(batch) > 0)
        return batch_is_finished(batch) ? COLOUR_RED : COLOUR_YELLOW;
    return batch->counts[EXECUTOR_TASK_CANCELLED] > 0 || batch_is_abandoned(batch) ? COLOUR_YELLOW
                                                                                   : COLOUR_GREEN;
}

char *format_batch_rate(char out[static UNITS_TEXT_MAX], const ExecutorBatchInfo *batch) {
    double per_second = (double)batch->items_per_hour / 3600;
    if (batch_is_finished(batch)) {
        uint64_t usec = usec_sub(batch->finish_time_usec, batch->start_time_usec);
        uint64_t run_count = batch->counts[EXECUTOR_TASK_SUCCEEDED] + count_failed(batch);
        per_second = usec > 0 ? (double)run_count * USEC_PER_SEC / (double)usec : 0;
    }
    out[0] = '\0';
    return per_second > 0 ? format_rate(out, per_second) : out;
}

char *format_batch_time_left(char out[static UNITS_TEXT_MAX], const ExecutorBatchInfo *batch) {
    out[0] = '\0';
    return batch_is_finished(batch) || batch->estimated_remaining_usec == EXECUTOR_CLIENT_FOREVER
               ? out
               : format_duration(out, batch->estimated_remaining_usec);
}

char *format_batch_progress(const ExecutorBatchInfo *batch, size_t bar_width) {
    _cleanup_free_ char *bar = format_progress_bar(count_finished(batch), batch->total, bar_width);
    char *text;
    check_oom(asprintf(&text, "%s%s%*" PRIu64 "%%", bar, *bar ? " " : "", *bar ? 3 : 0,
                       count_finished(batch) * 100 / (batch->total ?: 1)));
    return text;
}

char *format_batch_executors(const BatchRow *row) {
    Buffer text = {};
    check_oom(buffer_reserve(&text, 0));
    STRV_FOREACH(executor, row->executors)
        check_oom(buffer_printf(&text, "%s%s", text.size > 0 ? "," : "", *executor));
    return text.data;
}

json_object *json_from_batch_row(const BatchRow *row) {
    json_object *object = json_from_batch(row->batch);
    json_set(object, "State", json_from_string(batch_get_state_name(row->batch)));
    return json_set(object, "Executors", json_from_strv(row->executors));
}

json_object *json_from_batch_list(const BatchList *list) {
    json_object *array = json_new_array();
    for (size_t i = 0; i < list->count; i++)
        json_append(array, json_from_batch_row(&list->rows[i]));
    return array;
}

/* The table */

/* What a narrow terminal omits. Each level includes the earlier ones. */
typedef enum Omission {
    OMIT_NOTHING,
    OMIT_EXECUTOR,
    OMIT_RUNNING,
    OMIT_STATE,
    OMIT_RATE,
    OMIT_BAR,
    OMIT_PROGRESS,
} Omission;

static const Column batch_columns[] = {
    {"LABEL", .min_width = 8},
    {"USER", .is_optional = true, .min_width = 8},
    {"EXECUTOR", .is_optional = true, .min_width = NAME_COLUMNS_MIN},
    {"STATE", .is_optional = true},
    {"PROGRESS", .is_right_aligned = true, .is_optional = true},
    {"DONE", .is_right_aligned = true},
    {"RUNNING", .is_right_aligned = true, .is_optional = true},
    {"FAILED", .is_right_aligned = true, .is_optional = true},
    {"CANCELLED", .is_right_aligned = true, .is_optional = true},
    {"RATE", .is_right_aligned = true, .is_optional = true},
    {"LEFT", .is_right_aligned = true, .is_optional = true},
    {},
};

static void add_count(Table *table, Colour colour, uint64_t count) {
    table_add(table, colour, "%.0" PRIu64, count); /* 0 is an empty cell */
}

static void add_row(Table *table, const BatchRow *row, Omission omission, size_t bar_width) {
    const ExecutorBatchInfo *batch = row->batch;
    _cleanup_free_ char *executors = format_batch_executors(row);
    _cleanup_free_ char *progress = format_batch_progress(batch, omission < OMIT_BAR ? bar_width : 0);
    char rate[UNITS_TEXT_MAX], time_left[UNITS_TEXT_MAX];

    table_add(table, COLOUR_NONE, "%s", batch->label);
    table_add(table, COLOUR_NONE, "%s", uses_system_service() ? batch->user : "");
    table_add(table, COLOUR_NONE, "%s", omission < OMIT_EXECUTOR ? executors : "");
    table_add(table, batch_get_colour(batch), "%s", omission < OMIT_STATE ? batch_get_state_name(batch) : "");
    table_add(table, batch_get_colour(batch), "%s", omission < OMIT_PROGRESS ? progress : "");
    table_add(table, COLOUR_NONE, "%" PRIu64 "/%" PRIu64 "%s", count_finished(batch), batch->total,
              batch->input_complete ? "" : "+");
    add_count(table, COLOUR_NONE, omission < OMIT_RUNNING ? batch->counts[EXECUTOR_TASK_RUNNING] : 0);
    add_count(table, COLOUR_RED, count_failed(batch));
    add_count(table, COLOUR_YELLOW, batch->counts[EXECUTOR_TASK_CANCELLED]);
    table_add(table, COLOUR_NONE, "%s", omission < OMIT_RATE ? format_batch_rate(rate, batch) : "");
    table_add(table, COLOUR_NONE, "%s", format_batch_time_left(time_left, batch));
}

/* The width of the table with the shortest bar. Names count in full, or at most as `name_width`. */
static size_t measure_table(const BatchList *list, size_t count, Omission omission, size_t name_width) {
    _cleanup_(table_clear) Table table = {batch_columns};
    for (size_t i = 0; i < count; i++)
        add_row(&table, &list->rows[i], omission, BAR_COLUMNS_MIN);
    size_t total = 0;
    for (size_t i = 0; batch_columns[i].title; i++) {
        size_t width = batch_columns[i].min_width > 0 ? MIN(table.widths[i], name_width) : table.widths[i];
        total += width > 0 ? MAX(width, strlen(batch_columns[i].title)) + (i > 0 ? TABLE_COLUMN_GAP : 0) : 0;
    }
    return total;
}

void print_batch_table(const BatchList *list, size_t count) {
    size_t limit = get_terminal_columns(STDOUT_FILENO), bar_width = 0;
    Omission omission = OMIT_NOTHING;
    if (limit > 0) {
        while (omission < OMIT_PROGRESS && measure_table(list, count, omission, NAME_COLUMNS_MIN) > limit)
            omission++;
        size_t width = measure_table(list, count, omission, SIZE_MAX);
        bar_width = MIN(BAR_COLUMNS_MIN + (limit > width ? limit - width : 0), BAR_COLUMNS_MAX);
    }

    _cleanup_(table_clear) Table table = {batch_columns};
    for (size_t i = 0; i < count; i++)
        add_row(&table, &list->rows[i], omission, bar_width);
    table_print(&table);
}
