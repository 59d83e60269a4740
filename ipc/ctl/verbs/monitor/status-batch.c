#include "status-batch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/strv.h"
#include "batch-table.h"
#include "failure-groups.h"
#include "format/allocation.h"
#include "format/batch-text.h"
#include "format/json.h"
#include "format/table.h"
#include "format/task-text.h"
#include "format/values.h"
#include "map/script.h"
#include "options/global-options.h"
#include "selection/batches.h"
#include "status-block.h"

#define PARTS_SHOWN 5
#define GROUPS_SHOWN 10
#define BAR_COLUMNS 30

/* The width of the progress line without its bar. */
#define PROGRESS_TEXT_COLUMNS 40

static char *format_part_command(const ExecutorPartInfo *part) {
    _cleanup_strv_free_ char **arguments = format_template_arguments(part->command_template, part->columns);
    _cleanup_free_ char *line = script_decompile(arguments);
    if (!line)
        return format_command(arguments);
    _cleanup_free_ char *text = NULL;
    check_oom(asprintf(&text, "%s  (in %s)", line, arguments[0]));
    return escape_text(text);
}

static void print_commands(const ExecutorBatchInfo *batch) {
    size_t first = batch->n_parts > PARTS_SHOWN ? batch->n_parts - PARTS_SHOWN : 0;
    const char *name = "Command";
    if (first > 0)
        print_field(TAKE(name, ""), COLOUR_DIM, "%zu earlier command%s", first, get_plural_suffix(first));
    for (const ExecutorPartInfo *part = batch->parts + first; part < batch->parts + batch->n_parts; part++) {
        _cleanup_free_ char *command = format_part_command(part);
        print_field(TAKE(name, ""), COLOUR_NONE, "%s", command);
    }
    uint64_t plain_count = batch_count_plain_tasks(batch, ~0U);
    if (plain_count > 0)
        print_field(name, COLOUR_DIM, "%" PRIu64 " task%s submitted with this label", plain_count,
                    get_plural_suffix(plain_count));
}

static void print_progress(const ExecutorBatchInfo *batch) {
    size_t columns = get_terminal_columns(STDOUT_FILENO);
    size_t bar_width =
        columns > PROGRESS_TEXT_COLUMNS ? MIN(columns - PROGRESS_TEXT_COLUMNS, BAR_COLUMNS) : 0;
    _cleanup_free_ char *progress = format_batch_progress(batch, bar_width);
    _cleanup_free_ char *counts = format_state_counts(batch->counts);
    print_field("Progress", batch_get_colour(batch), "%s, %" PRIu64 " of %" PRIu64 "%s", progress,
                sum_state_counts(batch->counts, ~EXECUTOR_TASKS_UNFINISHED), batch->total,
                batch->input_complete ? "" : "+");
    print_field("Items", COLOUR_NONE, "%s", counts);
    if (batch->deleted_count > 0)
        print_field("Deleted", COLOUR_NONE, "the output of %" PRIu64 ", by `clean` or the history limits",
                    batch->deleted_count);
    if (batch_is_abandoned(batch))
        print_field("Input", COLOUR_YELLOW, "incomplete: its client exited before the end");
    else
        print_field("Input", COLOUR_NONE, batch->input_complete ? "complete" : "still being read");
}

static void print_times(const ExecutorBatchInfo *batch) {
    char text[UNITS_TEXT_MAX];
    print_time_field("Started", batch->start_time_usec);
    if (batch_is_finished(batch) && batch->finish_time_usec > 0)
        print_field("Took", COLOUR_NONE, "%s",
                    format_duration(text, usec_sub(batch->finish_time_usec, batch->start_time_usec)));
    if (*format_batch_rate(text, batch))
        print_field("Rate", COLOUR_NONE, "%s", text);
    if (!batch_is_finished(batch))
        print_field("Time left", COLOUR_NONE, "%s",
                    *format_batch_time_left(text, batch) ? text : "not known yet");
}

static void print_failures(const FailureGroups *groups) {
    static const Column columns[] = {
        {"COUNT", .is_right_aligned = true},
        {"CAUSE", .min_width = 16},
        {"TASK", .is_right_aligned = true, .is_optional = true},
        {"FIRST ITEMS", .is_optional = true, .min_width = 11},
        {},
    };
    _cleanup_(table_clear) Table table = {columns};
    for (const FailureGroup *group = groups->groups;
         group < groups->groups + MIN(groups->count, GROUPS_SHOWN); group++)
        for (size_t i = 0; i < MAX(group->example_count, 1); i++) {
            const FailureExample *example = &group->examples[i];
            _cleanup_free_ char *fields = format_command(example->fields);
            table_add(&table, COLOUR_NONE, "%.0" PRIu64, i == 0 ? group->count : 0);
            table_add(&table, get_task_state_colour(group->state), "%s", i == 0 ? group->description : "");
            table_add(&table, COLOUR_NONE, "%.0" PRIu64, example->id);
            table_add(&table, COLOUR_NONE, "%s", fields);
        }
    putchar('\n');
    table_print(&table);
    if (groups->count > GROUPS_SHOWN)
        printf("and %zu more cause%s\n", groups->count - GROUPS_SHOWN,
               get_plural_suffix(groups->count - GROUPS_SHOWN));
}

static void print_next_steps(const ExecutorBatchInfo *batch) {
    _cleanup_free_ char *selector = format_label_option("-l", batch->label);
    _cleanup_free_ char *resume = format_label_option("--resume", batch->label);
    _cleanup_(buffer_clear) Buffer states = {};
    for (ExecutorTaskState state = EXECUTOR_TASK_FAILED; state < EXECUTOR_TASK_STATE_COUNT; state++)
        if (batch->counts[state] > 0 && state != EXECUTOR_TASK_CANCELLED && state != EXECUTOR_TASK_DISCARDED)
            check_oom(buffer_printf(&states, "%s%s", states.data ? "," : " --state ",
                                    executor_task_state_name(state)));

    putchar('\n');
    print_field("Logs", COLOUR_NONE, "`executorctl logs %s%s`", selector, states.data ?: "");
    print_field("Results", COLOUR_NONE, "`executorctl results %s`", selector);
    if (batch_is_abandoned(batch))
        print_field("Resume", COLOUR_NONE, "`executorctl map %s COMMAND`, with the same input", resume);
    else if (sum_state_counts(batch->counts, EXECUTOR_TASKS_UNSUCCESSFUL) > 0)
        print_field("Resume", COLOUR_NONE, "`executorctl map %s`", resume);
}

int print_batch_status(ExecutorClient *client, const char *label) {
    _cleanup_(batch_list_clear) BatchList list = {};
    _cleanup_(failure_groups_clear) FailureGroups groups = {};
    int r = batch_list_fetch_label(&list, client, label)
                ?: failure_groups_fetch(&groups, client, list.rows->batch);
    if (r != 0)
        return r;
    if (global.json) {
        json_print(json_set(json_from_batch_row(list.rows), "Failures", json_from_failure_groups(&groups)));
        return 0;
    }

    const ExecutorBatchInfo *batch = list.rows->batch;
    _cleanup_free_ char *executors = format_batch_executors(list.rows);
    print_status_title(batch_get_colour(batch), batch->label);
    puts(" - batch");
    print_field("State", batch_get_colour(batch), "%s", batch_get_state_name(batch));
    print_commands(batch);
    if (*executors)
        print_field("Executor", COLOUR_NONE, "%s", executors);
    print_progress(batch);
    print_times(batch);
    if (groups.count > 0)
        print_failures(&groups);
    print_next_steps(batch);
    return 0;
}
