/* executorctl results */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/strv.h"
#include "connection/reply.h"
#include "format/allocation.h"
#include "format/csv-output.h"
#include "format/json.h"
#include "format/messages.h"
#include "format/table.h"
#include "format/task-text.h"
#include "format/values.h"
#include "options/global-options.h"
#include "options/option.h"
#include "options/verb.h"
#include "result-columns.h"
#include "selection/batches.h"
#include "selection/tasks.h"

#define TABLE_BUFFER_BYTES (1024 * 1024)
#define INPUT_WIDTH_MIN 6
#define OUTCOME_WIDTH 44 /* typical, for all of outcome_table_columns */

static bool prints_csv;

static const Column outcome_table_columns[] = {
    {"ID", .is_right_aligned = true},   {"STATE"},
    {"EXIT", .is_right_aligned = true}, {"TIME", .is_right_aligned = true},
    {"CPU", .is_right_aligned = true},  {"MEMORY", .is_right_aligned = true},
};

#define TABLE_INPUT_COLUMNS_MAX (TABLE_COLUMNS_MAX - ELEMENTSOF(outcome_table_columns))

typedef struct Listing {
    ResultColumns columns;
    size_t heading_count; /* the input columns in the heading */
    Buffer values;        /* of const char *: the current row, by input column */
    uint64_t finished_plain_count;
    JsonStream json;
    Table table;
    size_t table_input_count; /* the last of these columns also holds all further fields */
    char *titles[TABLE_INPUT_COLUMNS_MAX];
    Column table_columns[TABLE_COLUMNS_MAX + 1];
} Listing;

static void listing_clear(Listing *listing) {
    result_columns_clear(&listing->columns);
    buffer_clear(&listing->values);
    table_clear(&listing->table);
    for (size_t i = 0; i < ELEMENTSOF(listing->titles); i++)
        free(listing->titles[i]);
}

/* Rows */

/* The value of an outcome column. With neither `text` nor `has_number`, it does not apply to the item. */
typedef struct Outcome {
    const char *text;
    uint64_t number;
    bool has_number;
} Outcome;

static void get_outcomes(const ExecutorItemResult *item, Outcome outcomes[static OUTCOME_COLUMN_COUNT]) {
    bool is_finished = item->state >= EXECUTOR_TASK_SUCCEEDED;
    bool has_started = item->start_time_usec > 0 && item->state >= EXECUTOR_TASK_RUNNING;
    bool has_run = is_finished && has_started;
    outcomes[OUTCOME_ID] = (Outcome){NULL, item->id, item->id > 0};
    outcomes[OUTCOME_STATE] = (Outcome){executor_task_state_name(item->state)};
    outcomes[OUTCOME_CODE] = (Outcome){NULL, (uint64_t)item->code, is_finished};
    outcomes[OUTCOME_CAUSE] = (Outcome){item->cause};
    outcomes[OUTCOME_START_TIME] = (Outcome){NULL, item->start_time_usec, has_started};
    outcomes[OUTCOME_FINISH_TIME] = (Outcome){NULL, item->finish_time_usec, item->finish_time_usec > 0};
    outcomes[OUTCOME_RUN_TIME] =
        (Outcome){NULL, usec_sub(item->finish_time_usec, item->start_time_usec), has_run};
    outcomes[OUTCOME_CPU_USAGE] = (Outcome){NULL, item->cpu_usage_usec, has_run};
    outcomes[OUTCOME_MEMORY_PEAK] = (Outcome){NULL, item->memory_peak, has_run};
}

static void print_json_row(Listing *listing, const char *const *values, const Outcome *outcomes) {
    json_object *row = json_new_object();
    for (size_t i = 0; i < listing->columns.count; i++)
        if (values[i])
            json_set(row, listing->columns.names[i], json_from_string(values[i]));
    for (size_t i = 0; i < OUTCOME_COLUMN_COUNT; i++)
        json_set(row, outcome_column_names[i],
                 outcomes[i].text         ? json_from_string(outcomes[i].text)
                 : outcomes[i].has_number ? json_from_uint64(outcomes[i].number)
                                          : NULL);
    json_stream_add(&listing->json, row);
}

static void print_csv_row(const Listing *listing, const char *const *values, const Outcome *outcomes) {
    for (size_t i = 0; i < listing->heading_count; i++)
        print_csv_cell(values[i] ?: "", i == 0);
    for (size_t i = 0; i < OUTCOME_COLUMN_COUNT; i++) {
        print_csv_cell(outcomes[i].text ?: "", listing->heading_count + i == 0);
        if (outcomes[i].has_number)
            printf("%" PRIu64, outcomes[i].number);
    }

    /* An item that has entered --state since the heading was made can have further fields. */
    for (size_t i = listing->heading_count; i < listing->columns.count; i++)
        if (values[i])
            print_csv_cell(values[i], false);
    print_csv_row_end();
}

static void add_table_fields(Listing *listing, const char *const *values) {
    size_t last = listing->table_input_count - 1;
    for (size_t i = 0; i < last; i++)
        table_add(&listing->table, COLOUR_NONE, "%s", values[i] ?: "");

    _cleanup_(buffer_clear) Buffer text = {};
    check_oom(buffer_printf(&text, "%s", values[last] ?: ""));
    for (size_t i = last + 1; i < listing->columns.count; i++)
        if (values[i])
            check_oom(buffer_printf(&text, " %s=%s", listing->columns.names[i], values[i]));
    table_add(&listing->table, COLOUR_NONE, "%s", text.data);
}

static char *format_number(char out[static UNITS_TEXT_MAX], uint64_t number) {
    snprintf(out, UNITS_TEXT_MAX, "%" PRIu64, number);
    return out;
}

static void add_table_outcome(Table *table, const Outcome *outcome, char *(*format)(char *, uint64_t)) {
    char text[UNITS_TEXT_MAX];
    table_add(table, COLOUR_NONE, "%s", outcome->has_number ? format(text, outcome->number) : "");
}

static void add_table_row(Listing *listing, const char *const *values, const Outcome *outcomes,
                          ExecutorTaskState state) {
    Table *table = &listing->table;
    if (listing->heading_count > 0)
        add_table_fields(listing, values);
    add_table_outcome(table, &outcomes[OUTCOME_ID], format_number);
    table_add(table, get_task_state_colour(state), "%s", outcomes[OUTCOME_STATE].text);
    add_table_outcome(table, &outcomes[OUTCOME_CODE], format_number);
    add_table_outcome(table, &outcomes[OUTCOME_RUN_TIME], format_duration);
    add_table_outcome(table, &outcomes[OUTCOME_CPU_USAGE], format_duration);
    add_table_outcome(table, &outcomes[OUTCOME_MEMORY_PEAK], format_bytes);
    if (table->cells.size > TABLE_BUFFER_BYTES)
        table_print(table);
}

/* Returns `fields` by input column, with NULL where the item has none. */
static const char *const *arrange_fields(Listing *listing, char *const *fields) {
    size_t field_count = strv_length(fields);
    if (field_count > 0)
        result_columns_get_index(&listing->columns, field_count - 1);
    check_oom(buffer_reserve(&listing->values, listing->columns.count * sizeof(char *)));
    const char **values = (void *)listing->values.data;
    for (size_t i = 0; i < listing->columns.count; i++)
        values[i] = NULL;
    for (size_t i = 0; i < field_count; i++)
        values[result_columns_get_index(&listing->columns, i)] = fields[i];
    return values;
}

static int print_item(const ExecutorItemResult *item, void *userdata) {
    Listing *listing = userdata;
    _cleanup_free_ char *command = item->part == 0 ? format_command(item->fields) : NULL;
    const char *const *values = arrange_fields(listing, command ? (char *[]){command, NULL} : item->fields);
    Outcome outcomes[OUTCOME_COLUMN_COUNT];
    get_outcomes(item, outcomes);
    if (global.json)
        print_json_row(listing, values, outcomes);
    else if (prints_csv)
        print_csv_row(listing, values, outcomes);
    else
        add_table_row(listing, values, outcomes, item->state);
    listing->finished_plain_count += command && item->state >= EXECUTOR_TASK_SUCCEEDED;
    return ferror(stdout) ? EXIT_OTHER_FAILURE : 0; /* main() prints the error. */
}

/* The heading */

static char *const plain_task_header[] = {"Command", NULL};

static int add_item_columns(const ExecutorItemResult *item, void *listing) {
    arrange_fields(listing, item->fields);
    return 0;
}

/* Without a header, items can differ in their number of fields, so this reads them once. */
static int find_columns(ExecutorClient *client, const ExecutorBatchInfo *batch, unsigned states,
                        Listing *listing) {
    int r = 0;
    for (size_t i = 0; r == 0 && i < batch->n_parts; i++) {
        result_columns_select_part(&listing->columns, batch->parts[i].columns);
        result_columns_get_index(&listing->columns, 0);
        if (!batch->parts[i].columns[0])
            r = batch_visit_part(client, batch->label, &batch->parts[i], states, add_item_columns, listing);
    }
    if (batch_count_plain_tasks(batch, ~0U) > 0)
        result_columns_select_part(&listing->columns, plain_task_header);
    listing->heading_count = listing->columns.count;
    return r;
}

static void print_csv_heading(const Listing *listing) {
    for (size_t i = 0; i < listing->heading_count; i++)
        print_csv_cell(listing->columns.names[i], i == 0);
    for (size_t i = 0; i < OUTCOME_COLUMN_COUNT; i++)
        print_csv_cell(outcome_column_names[i], listing->heading_count + i == 0);
    print_csv_row_end();
}

static void set_table_columns(Listing *listing) {
    size_t width = get_terminal_columns(STDOUT_FILENO) ?: SIZE_MAX;
    size_t fitting_count =
        width > OUTCOME_WIDTH ? (width - OUTCOME_WIDTH) / (INPUT_WIDTH_MIN + TABLE_COLUMN_GAP) : 0;
    listing->table_input_count =
        MIN(MIN(listing->heading_count, TABLE_INPUT_COLUMNS_MAX), fitting_count ?: 1);

    Column *column = listing->table_columns;
    for (size_t i = 0; i < listing->table_input_count; i++) {
        listing->titles[i] = escape_text(listing->columns.names[i]);
        *column++ = (Column){listing->titles[i], .min_width = INPUT_WIDTH_MIN};
    }
    for (size_t i = 0; i < ELEMENTSOF(outcome_table_columns); i++)
        *column++ = outcome_table_columns[i];
    listing->table.columns = listing->table_columns;
}

/* The verb */

static int print_rows(ExecutorClient *client, const ExecutorBatchInfo *batch, unsigned states,
                      Listing *listing) {
    int r = 0;
    if (batch_count_plain_tasks(batch, ~0U) > 0) {
        result_columns_select_part(&listing->columns, plain_task_header);
        r = batch_visit_part(client, batch->label, NULL, states, print_item, listing);
    }
    for (size_t i = 0; r == 0 && i < batch->n_parts; i++) {
        result_columns_select_part(&listing->columns, batch->parts[i].columns);
        r = batch_visit_part(client, batch->label, &batch->parts[i], states, print_item, listing);
    }
    return r;
}

/* Unlike an item, a plain task has no row once the history has deleted it. */
static int report_missing_rows(const ExecutorBatchInfo *batch, unsigned states, const Listing *listing) {
    uint64_t expected_count = batch_count_plain_tasks(batch, (states ?: ~0U) & ~EXECUTOR_TASKS_UNFINISHED);
    if (expected_count <= listing->finished_plain_count)
        return 0;
    uint64_t count = expected_count - listing->finished_plain_count;
    flush_output();
    return print_error("%" PRIu64 " matching task%s missing: `clean` or the history limits deleted %s.",
                       count, count == 1 ? " is" : "s are", count == 1 ? "it" : "them");
}

static int print_results(ExecutorClient *client, char **arguments) {
    _cleanup_(selection_clear) Selection selection = {};
    int r = selection_parse(arguments, &selection);
    if (r != 0)
        return r;
    if (!selection.filter.label)
        return print_usage_error("Name the batch with --label. `executorctl batches` lists the labels.");
    if (prints_csv && global.json)
        return print_usage_error("--csv cannot be combined with --json.");

    _cleanup_reply_ ExecutorReply *reply = NULL;
    _cleanup_(listing_clear) Listing listing = {};
    unsigned states = selection.filter.states;
    r = batch_get(client, selection.filter.label, &reply);
    if (r == 0 && !global.json)
        r = find_columns(client, reply->batches, states, &listing);
    if (r != 0)
        return r;

    if (prints_csv)
        print_csv_heading(&listing);
    set_table_columns(&listing);
    r = print_rows(client, reply->batches, states, &listing);
    if (r == 0 && global.json)
        json_stream_end(&listing.json);
    else if (r == 0 && listing.table.cell_count > 0)
        table_print(&listing.table);
    else if (r == 0 && !prints_csv)
        print_message("No item matches.");
    if (r == 0 && batch_is_abandoned(reply->batches)) {
        flush_output();
        batch_print_abandoned(selection.filter.label);
    }
    return r ?: report_missing_rows(reply->batches, states, &listing);
}

const Verb verb_results = {
    .name = "results",
    .arguments = "--label LABEL [OPTIONS]",
    .summary = "Print each item of a batch with its outcome, as a table, CSV or JSON",
    .details = "The rows are in input order. Each has the item's fields, under the names from\n"
               "`map --header`, and its task's id, state, exit status, times, CPU and memory.\n",
    .examples = "executorctl results --label sweep\n"
                "executorctl results --label sweep --csv >sweep.csv\n"
                "executorctl results --label gz --state failed --json | jq -r '.[].Field1'\n",
    .options = {batch_selection_option_table,
                (const Option[]){
                    {0, "csv", NULL, parse_flag_option, &prints_csv, "Print CSV, for a spreadsheet"},
                    {},
                }},
    .rejects_executor = true,
    .run = print_results,
};
