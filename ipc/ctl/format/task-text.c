#include "task-text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "allocation.h"
#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/clock.h"
#include "contract/task-state.h"
#include "messages.h"

char *format_state_counts(const uint64_t counts[static EXECUTOR_TASK_STATE_COUNT]) {
    Buffer text = {};
    for (int i = 0; i < EXECUTOR_TASK_STATE_COUNT; i++) {
        int state = i <= EXECUTOR_TASK_RUNNING ? EXECUTOR_TASK_RUNNING - i : i;
        if (counts[state] > 0)
            check_oom(buffer_printf(&text, "%s%" PRIu64 " %s", text.data ? ", " : "", counts[state],
                                    task_state_names[state]));
    }
    return text.data ?: check_alloc(strdup("none"));
}

uint64_t sum_state_counts(const uint64_t counts[static EXECUTOR_TASK_STATE_COUNT], unsigned states) {
    uint64_t sum = 0;
    for (int state = 0; state < EXECUTOR_TASK_STATE_COUNT; state++)
        sum += states & EXECUTOR_TASKS_IN(state) ? counts[state] : 0;
    return sum;
}

char *format_terminated_processes(const ExecutorTaskInfo *task) {
    char *text;
    bool is_one = task->terminated_process_count == 1;
    check_oom(asprintf(&text, "%" PRIu32 " process%s that outlived the command %s terminated",
                       task->terminated_process_count, is_one ? "" : "es", is_one ? "was" : "were"));
    return text;
}

char *format_task_result(const ExecutorTaskInfo *task) {
    Buffer text = {};
    const char *signal = task->signal > 0 ? sigabbrev_np(task->signal) : NULL;
    if (*task->error)
        check_oom(buffer_printf(&text, "%s", task->error));
    else if (signal)
        check_oom(buffer_printf(&text, "signal SIG%s", signal));
    else if (task->signal > 0)
        check_oom(buffer_printf(&text, "signal %d", task->signal));
    else
        check_oom(buffer_printf(&text, "exit status %d", task->code));
    return text.data;
}

/* memory_peak > 0 shows that a process was forked, and that process prints the error if its exec fails. */
bool task_has_error_in_output(const ExecutorTaskInfo *task) {
    return strcmp(task->cause, task_cause_names[CAUSE_NOT_STARTED]) == 0 && task->memory_peak > 0;
}

void print_task_result(const ExecutorTaskInfo *task) {
    _cleanup_free_ char *result = format_task_result(task);
    if (strcmp(task->cause, task_cause_names[CAUSE_CANCEL]) == 0)
        print_message("Task %" PRIu64 " was cancelled.", task->id);
    else
        print_message("Task %" PRIu64 " %s: %s", task->id, executor_task_state_name(task->state), result);
}

uint64_t task_get_run_usec(const ExecutorTaskInfo *task) {
    if (task->start_time_usec == 0 || task->state < EXECUTOR_TASK_RUNNING)
        return 0;
    return usec_sub(task->finish_time_usec ?: now_usec(CLOCK_REALTIME), task->start_time_usec) ?: 1;
}
