/* The messages of a map on standard error: the progress line, failures and the summary. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/units.h"
#include "connection/linger.h"
#include "connection/reply.h"
#include "contract/task-state.h"
#include "format/allocation.h"
#include "format/json.h"
#include "format/messages.h"
#include "format/progress.h"
#include "format/task-text.h"
#include "format/terminal.h"
#include "format/values.h"
#include "map.h"
#include "options/global-options.h"

#define PROGRESS_USEC (200 * USEC_PER_MSEC)
#define BAR_COLUMNS_MIN 10
#define BAR_COLUMNS_MAX 30
#define FAILURES_PRINTED_MAX 20

static uint64_t count_finished(const Map *map) {
    return sum_state_counts(map->results.counts, ~0U);
}

static uint64_t count_unsuccessful(const Map *map) {
    return count_finished(map) - map->results.counts[EXECUTOR_TASK_SUCCEEDED];
}

static uint64_t get_elapsed_usec(const Map *map) {
    return usec_sub(now_usec(CLOCK_MONOTONIC), map->report.start_usec) ?: 1;
}

static void describe_progress(const Map *map, uint64_t done, uint64_t total, Buffer *text) {
    bool is_total = map->source ? source_has_stopped(map->source) : !map->totals.is_input_open;
    double rate = map->options.is_observer ? (double)map->totals.items_per_hour * USEC_PER_SEC / USEC_PER_HOUR
                                           : (double)done * USEC_PER_SEC / (double)get_elapsed_usec(map);
    char number[UNITS_TEXT_MAX];
    check_oom(buffer_printf(text, "%" PRIu64 "/%" PRIu64 "%s", done, total, is_total ? "" : "+"));
    if (count_unsuccessful(map) > 0)
        check_oom(buffer_printf(text, "  %" PRIu64 " failed", count_unsuccessful(map)));
    if (rate > 0)
        check_oom(buffer_printf(text, "  %s", format_rate(number, rate)));
    if (rate > 0 && is_total)
        check_oom(
            buffer_printf(text, "  %s left",
                          format_duration(number, (uint64_t)((double)(total - done) / rate * USEC_PER_SEC))));
    _cleanup_free_ char *label = escape_text(map->task.label);
    check_oom(buffer_printf(text, "  %s", label));
}

static void draw_progress(Map *map, size_t columns) {
    uint64_t done = count_finished(map),
             total = done + totals_count_unfinished(map) + feed_count_unstored(map);
    _cleanup_(buffer_clear) Buffer text = {};
    describe_progress(map, done, total, &text);

    size_t width = MIN(columns / 3, BAR_COLUMNS_MAX);
    width = width < BAR_COLUMNS_MIN ? 0 : width;
    _cleanup_free_ char *bar = format_progress_bar(done, total, width);

    /* The final \r makes other writers to the terminal start in column 0. */
    size_t bytes = measure_text_prefix(text.data, columns - 1 - width - (width > 0), &(size_t){0});
    fprintf(stderr, "\r%s%s%s%s%.*s\033[K\r",
            get_colour_sequence(stderr, count_unsuccessful(map) > 0 ? COLOUR_YELLOW : COLOUR_GREEN),
            width > 0 ? bar : "", width > 0 ? " " : "", get_colour_sequence(stderr, COLOUR_NONE), (int)bytes,
            text.data);
    map->report.is_progress_shown = true;
}

uint64_t progress_update(Map *map) {
    if (now_usec(CLOCK_MONOTONIC) < map->report.next_progress_usec)
        return map->report.next_progress_usec;
    size_t columns = get_terminal_columns(STDERR_FILENO);
    if (columns == 0 || map->options.detach || map->loop.stop_reason ||
        strcmp(getenv("TERM") ?: "", "dumb") == 0)
        return map->report.next_progress_usec = USEC_INFINITY;
    if (map->report.next_progress_usec == 0)
        return map->report.next_progress_usec = deadline_after(PROGRESS_USEC);

    /* A shell that moves a running job to the foreground sends it no signal, so that is polled. */
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return map->report.next_progress_usec = deadline_after(USEC_PER_SEC);
    if (!map->output.has_partial_line && !isatty(feed_get_fd(map)))
        draw_progress(map, columns);
    map->report.next_progress_usec = deadline_after(PROGRESS_USEC);
    return USEC_INFINITY;
}

void progress_hide(Map *map) {
    if (TAKE(map->report.is_progress_shown, false))
        fputs("\r\033[K", stderr);
}

void report_failure(Map *map, const ExecutorItemResult *result) {
    if (map->report.failure_count++ >= FAILURES_PRINTED_MAX || map->output.is_muted)
        return;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    output_prepare_message(map);
    const char *state = executor_task_state_name(result->state);
    if (result->id == 0) {
        print_message("Item %" PRIu64 " failed: its command is too large, or lacks a value for a path.",
                      result->index + 1);
        return;
    }

    /* The output is printed already, so a lost connection must not repeat the result. */
    if (executor_client_get_task(map->client, result->id, executor_blocking(&reply)) != 0) {
        print_message("Task %" PRIu64 " %s (exit status %d).", result->id, state, result->code);
        return;
    }
    _cleanup_free_ char *text = format_task_result(reply->tasks),
                        *command = format_command(reply->tasks->argv);
    const char *how = task_has_error_in_output(reply->tasks) && !global.json ? "not started" : text;
    print_message("Task %" PRIu64 " %s (%s): %.300s", result->id, state, how, command);
}

void report_block_timeout(Map *map) {
    char duration[UNITS_TEXT_MAX];
    output_prepare_message(map);
    print_message("The executor '%s' had no free capacity for %s.", map->executor,
                  format_timespan(duration, map->task.block_usec));
    feed_abort(map, EXIT_TEMPORARY_FAILURE);
}

/* "executorctl VERB [OPTION] LABEL", for the service in use. */
static char *format_hint_command(const Map *map, const char *verb, const char *option) {
    const ExecutorClientOptions *connection = &global.connection;
    const char *arguments[8] = {"executorctl"}, **argument = arguments + 1;
    if (connection->host || connection->system)
        *argument++ = connection->host ? "-H" : "--system";
    if (connection->host)
        *argument++ = connection->host;
    *argument++ = verb;
    if (option)
        *argument++ = option;
    *argument = map->task.label;
    return format_command((char *const *)arguments);
}

static uint64_t count_stored_input(const Map *map) {
    return source_get_consumed_count(map->source) + source_get_buffered_count(map->source) -
           feed_count_unstored(map);
}

/* Returns whether items are missing that only the input can supply. */
static bool report_missing_items(Map *map) {
    bool lacks_tasks = journal_import_report(map);
    if (!map->source) {
        if (map->resume.has_incomplete_part)
            print_message("Not all the input of that map was stored, so items may be missing.");
        return lacks_tasks || map->resume.has_incomplete_part;
    }
    if (source_is_done(map->source) && feed_is_flushed(map) && map->feed.is_complete)
        return false;
    if (count_stored_input(map) == 1)
        print_message("Only the first item of the input was stored.");
    else
        print_message("Only the first %" PRIu64 " items of the input were stored.", count_stored_input(map));
    return true;
}

static void print_resume_hint(Map *map, uint64_t left) {
    if (map->source && !source_is_done(map->source) && count_stored_input(map) == 0)
        return;
    if (map->source && !feed_has_part(map))
        return;

    _cleanup_free_ char *resume = format_hint_command(map, "map", "--resume");
    if (report_missing_items(map)) {
        print_message("To finish, give the input and the command again: `%s COMMAND...` skips the items that "
                      "are stored.",
                      resume);
        map_record_failure(map, EXIT_OTHER_FAILURE);
    } else if (left > 0) {
        print_message("To run the %" PRIu64 " that did not succeed: %s", left, resume);
    }
}

static void report_detached(Map *map) {
    uint64_t count = map->totals.total + map->feed.added_count;
    if (global.json) {
        json_object *object = json_set(json_new_object(), "Label", json_from_string(map->task.label));
        json_set(object, "Executor", json_from_string(map->executor));
        json_print(json_set(object, "Count", json_from_uint64(count)));
    } else {
        print_text(COLOUR_NONE, map->task.label);
        putchar('\n');
    }
    _cleanup_free_ char *attach = format_hint_command(map, "attach", NULL);
    if (isatty(STDERR_FILENO))
        print_message("Stored %" PRIu64 " item%s. To follow them: %s", count, get_plural_suffix(count),
                      attach);
    print_linger_hint(map->client);
}

static void report_counts(const Map *map) {
    static const char *const stop_descriptions[] = {
        [STOP_NONE] = "Finished",       [STOP_SIGNAL] = "Interrupted",
        [STOP_HALT] = "Halted",         [STOP_OUTPUT] = "Unable to print, and so stopped",
        [STOP_CANCELLED] = "Cancelled",
    };
    char duration[UNITS_TEXT_MAX];
    _cleanup_free_ char *counts = format_state_counts(map->results.counts);
    if (map->options.is_observer && map->totals.is_final)
        print_message("Finished: %s.", counts);
    else if (map->options.is_observer && map->loop.stop_reason == STOP_SIGNAL)
        print_message("Detached. The batch continues.");
    else if (map->options.is_observer)
        return;
    else if (!map->totals.is_final && totals_count_unfinished(map) > 0)
        print_message("Left with %" PRIu64 " result%s unknown; known: %s.", totals_count_unfinished(map),
                      get_plural_suffix(totals_count_unfinished(map)), counts);
    else if (count_finished(map) > 0)
        print_message("%s after %s: %s.", stop_descriptions[map->loop.stop_reason],
                      format_duration(duration, get_elapsed_usec(map)), counts);
    else if (map->status == 0)
        print_message("Nothing to run.");

    _cleanup_free_ char *logs = format_hint_command(map, "logs", "--label");
    if (map->output.is_muted && map->loop.stop_reason != STOP_OUTPUT && !map->options.is_observer)
        print_message("Some output was not printed. To see it: %s", logs);
}

void report_held(const Map *map) {
    _cleanup_free_ char *release = format_hint_command(map, "release", "--label");
    print_message("The tasks are held. To start them: %s", release);
}

void report_summary(Map *map) {
    if (map->output.has_partial_line && isatty(STDERR_FILENO))
        fputc('\n', stderr);
    if (map->results.deleted_output_count > 0)
        map_record_failure(map, print_error("The history no longer has the output of %" PRIu64 " task%s.",
                                            map->results.deleted_output_count,
                                            get_plural_suffix(map->results.deleted_output_count)));
    bool is_detached = map->options.detach && !map->loop.stop_reason;
    if (is_detached && (map->status == 0 || map->feed.added_count > 0))
        report_detached(map);
    else if (map->status != 0 || map->options.resume || map->resume.has_incomplete_part ||
             isatty(STDERR_FILENO))
        report_counts(map);

    /* No resume hint after SIGPIPE: a reader such as head(1) closed the pipe on purpose. */
    bool was_closed = map->status == EXIT_SIGNAL_BASE + SIGPIPE && map->loop.stop_reason == STOP_OUTPUT;
    if (!was_closed && (!map->options.is_observer || map->totals.is_final))
        print_resume_hint(map, is_detached ? 0 : count_unsuccessful(map) + totals_count_unfinished(map));
}
