#include "status-task.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/text.h"
#include "basic/units.h"
#include "connection/reply.h"
#include "format/json-records.h"
#include "format/json.h"
#include "format/messages.h"
#include "format/task-text.h"
#include "format/terminal.h"
#include "format/values.h"
#include "options/global-options.h"
#include "selection/ownership.h"
#include "status-block.h"

#define TAIL_LINES 10
#define TAIL_BYTES 4096

static void print_state(const ExecutorTaskInfo *task) {
    _cleanup_free_ char *result = task->code > 0 ? format_task_result(task) : NULL;
    const char *reason = result ?: task->wait_reason;
    print_field("State", get_task_state_colour(task->state), "%s%s%s", executor_task_state_name(task->state),
                *reason ? ": " : "", reason);
    if (*task->remaining_processes)
        print_field("Waits for", COLOUR_YELLOW, "%s; the command has exited", task->remaining_processes);
    if (task->terminated_process_count > 0) {
        _cleanup_free_ char *processes = format_terminated_processes(task);
        print_field("Processes", COLOUR_YELLOW, "%s", processes);
    }
    if (task->retried_as > 0)
        print_field("Retried", COLOUR_NONE, "as task %" PRIu64, task->retried_as);
    if (task->attempt > 1)
        print_field("Attempt", COLOUR_NONE, "%" PRIu32, task->attempt);
}

static void print_resource_usage(const ExecutorTaskInfo *task) {
    char elapsed[UNITS_TEXT_MAX], cpu[UNITS_TEXT_MAX], memory[UNITS_TEXT_MAX], output[UNITS_TEXT_MAX];
    if (task->code >= 0 && task_get_run_usec(task) > 0)
        print_field("Used", COLOUR_NONE, "%s, %s of CPU, %s of memory, %s of output",
                    format_duration(elapsed, task_get_run_usec(task)),
                    format_duration(cpu, task->cpu_usage_usec), format_bytes(memory, task->memory_peak),
                    format_bytes(output, task->output_bytes));
    if (task->omitted_output_bytes > 0)
        print_field("Omitted", COLOUR_YELLOW, "%" PRIu64 " bytes of output, over OutputLimit",
                    task->omitted_output_bytes);
}

static void print_tail(int fd) {
    char text[TAIL_BYTES], line[4 * TAIL_BYTES + 1];
    struct stat status;
    if (fstat(fd, &status) < 0)
        return;
    ssize_t size =
        pread(fd, text, sizeof(text), status.st_size > TAIL_BYTES ? status.st_size - TAIL_BYTES : 0);
    if (size <= 0)
        return;

    const char *end = text + size - (text[size - 1] == '\n'), *start = end;
    for (int lines = 0; start > text && (start[-1] != '\n' || ++lines < TAIL_LINES);)
        start--;
    putchar('\n');
    for (const char *stop; start <= end; start = stop + 1) {
        stop = memchr(start, '\n', (size_t)(end - start)) ?: end;
        puts(text_escape(line, sizeof(line), start, (size_t)(stop - start)));
    }
}

static void print_last_output(ExecutorClient *client, uint64_t id) {
    _cleanup_reply_ ExecutorReply *output = NULL, *errors = NULL;
    if (executor_client_open_output(client, id, executor_blocking(&output)) == 0)
        print_tail(output->fd);
    if (executor_client_open_error_output(client, id, executor_blocking(&errors)) == 0)
        print_tail(errors->fd);
}

int print_task_status(ExecutorClient *client, uint64_t id) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_get_task(client, id, executor_blocking(&reply));
    if (r != 0)
        return r;
    const ExecutorTaskInfo *task = reply->tasks;
    if (global.executor && strcmp(global.executor, task->executor) != 0)
        return print_error("Task %" PRIu64 " belongs to the executor '%s', not '%.80s'; leave out -e.", id,
                           task->executor, global.executor);
    if (global.json) {
        json_print(json_from_task(task));
        return 0;
    }

    char title[32];
    snprintf(title, sizeof(title), "task %" PRIu64, id);
    _cleanup_free_ char *command = format_command(task->argv);
    print_status_title(get_task_state_colour(task->state), title);
    printf(" - %s\n", *command                ? command
                      : task_is_private(task) ? "private to its owner"
                                              : "a request to a warm worker");
    print_state(task);
    print_field("Executor", COLOUR_NONE, "%s", task->executor);
    if (*task->label)
        print_field("Label", COLOUR_NONE, "%s", task->label);
    if (task->priority != 0)
        print_field("Priority", COLOUR_NONE, "%" PRId32, task->priority);
    print_field("User", COLOUR_NONE, "%s", task->user);
    if (*task->working_directory)
        print_field("Directory", COLOUR_NONE, "%s", task->working_directory);
    print_time_field("Submitted", task->submit_time_usec);
    print_time_field("Started", task->start_time_usec);
    print_time_field("Finished", task->finish_time_usec);
    print_resource_usage(task);
    if (task->attempt > 0 && !global.connection.host)
        print_last_output(client, id);
    return 0;
}
