#include "task-table.h"

#include <inttypes.h>
#include <stdio.h>

#include "basic/cleanup.h"
#include "basic/units.h"
#include "format/table.h"
#include "format/task-text.h"
#include "format/terminal.h"
#include "format/values.h"
#include "options/global-options.h"
#include "selection/ownership.h"

const Column task_columns[] = {
    {"ID", .is_right_aligned = true},
    {"EXECUTOR", .is_optional = true, .min_width = 8},
    {"USER", .is_optional = true, .min_width = 8},
    {"STATE"},
    {"EXIT", .is_right_aligned = true, .is_optional = true},
    {"TIME", .is_right_aligned = true, .is_optional = true},
    {"LABEL", .is_optional = true, .min_width = 8},
    {"COMMAND", .min_width = 16},
    {"WHY", .is_optional = true, .min_width = 24},
    {},
};

void table_add_task(Table *table, const ExecutorTaskInfo *task, bool with_executor, bool with_reason) {
    char code[16] = "", duration[UNITS_TEXT_MAX];
    if (task->code >= 0 && (task->state == EXECUTOR_TASK_FAILED || task->state == EXECUTOR_TASK_SUCCEEDED))
        snprintf(code, sizeof(code), "%d", task->code);
    uint64_t usec = task_get_run_usec(task);
    _cleanup_free_ char *command = format_command(task->argv);

    table_add(table, COLOUR_NONE, "%" PRIu64, task->id);
    table_add(table, COLOUR_NONE, "%s", with_executor ? task->executor : "");
    table_add(table, COLOUR_NONE, "%s", uses_system_service() ? task->user : "");
    table_add(table, task->retried_as ? COLOUR_DIM : get_task_state_colour(task->state), "%s%s",
              executor_task_state_name(task->state), task->retried_as ? ",retried" : "");
    table_add(table, COLOUR_NONE, "%s", code);
    table_add(table, COLOUR_NONE, "%s", usec > 0 ? format_duration(duration, usec) : "");
    table_add(table, COLOUR_NONE, "%s", task->label);
    table_add(table, *command ? COLOUR_NONE : COLOUR_DIM, "%s",
              *command                ? command
              : task_is_private(task) ? "(private)"
                                      : "(request)");
    if (with_reason && *task->remaining_processes)
        table_add(table, COLOUR_DIM, "waits for %s", task->remaining_processes);
    else
        table_add(table, COLOUR_DIM, "%s", with_reason ? task->wait_reason : "");
}
