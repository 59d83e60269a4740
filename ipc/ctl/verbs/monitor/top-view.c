#include "top-view.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/clock.h"
#include "contract/settings.h"
#include "format/allocation.h"
#include "format/executor-text.h"
#include "format/json-records.h"
#include "format/json.h"
#include "format/table.h"
#include "format/terminal.h"
#include "format/values.h"
#include "options/global-options.h"
#include "selection/executors.h"
#include "verbs/task/task-table.h"

/* The width of the columns before the graph, excluding the name. */
#define NUMBERS_COLUMNS 58
#define GRAPH_COLUMNS_MIN 10

static void trend_add(Trend *trend, const ExecutorInfo *executor) {
    uint64_t now = now_usec(CLOCK_MONOTONIC);
    if (trend->depth_count > 0)
        trend->rate = (double)usec_sub(executor->completed_task_count, trend->completed) * USEC_PER_SEC /
                      (double)(now - trend->time ?: 1);
    snprintf(trend->name, sizeof(trend->name), "%s", executor->name);
    trend->completed = executor->completed_task_count;
    trend->time = now;
    memmove(trend->depths, trend->depths + 1, sizeof(trend->depths) - sizeof(trend->depths[0]));
    trend->depths[TREND_SAMPLES - 1] = executor->queue_size;
    trend->depth_count += trend->depth_count < TREND_SAMPLES;
}

/* Both lists are sorted by name. */
static Trend *update_trends(const View *old, const ExecutorReply *now) {
    Trend *trends = check_alloc(calloc(now->count + 1, sizeof(Trend)));
    size_t old_count = old->executors ? old->executors->count : 0;
    for (size_t i = 0, j = 0; i < now->count; i++) {
        const ExecutorInfo *executor = &now->executors[i];
        while (j < old_count && strcmp(old->trends[j].name, executor->name) < 0)
            j++;
        if (j < old_count && strcmp(old->trends[j].name, executor->name) == 0)
            trends[i] = old->trends[j];
        trend_add(&trends[i], executor);
    }
    return trends;
}

int view_sample(View *view, ExecutorClient *client, const char *name) {
    _cleanup_(view_clear) View new_view = {};
    ExecutorTaskFilter filter = {name ?: global.executor, EXECUTOR_TASKS_IN(EXECUTOR_TASK_RUNNING)};
    int r = get_selected_executors(client, name, &new_view.executors)
                ?: executor_client_list_tasks(client, &filter, executor_blocking(&new_view.running))
 ?: batch_list_fetch(&new_view.batches, client, filter.executor, true);
    if (r != 0)
        return r;
    new_view.trends = update_trends(view, new_view.executors);
    view_clear(view);
    *view = TAKE(new_view, (View){});
    return 0;
}

void view_clear(View *view) {
    executor_reply_free(view->executors);
    executor_reply_free(view->running);
    batch_list_clear(&view->batches);
    free(view->trends);
}

/* Scales the graph to its highest sample. Only a depth of 0 gets the lowest glyph. */
static char *format_graph(const Trend *trend, size_t width) {
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const plain[] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    size_t first = TREND_SAMPLES - (trend->depth_count < width ? trend->depth_count : width);
    uint64_t highest = 1;
    for (size_t i = first; i < TREND_SAMPLES; i++)
        highest = trend->depths[i] > highest ? trend->depths[i] : highest;

    Buffer graph = {};
    for (size_t i = first; i < TREND_SAMPLES; i++) {
        size_t level = (trend->depths[i] * (ELEMENTSOF(blocks) - 1) + highest - 1) / highest;
        check_oom(buffer_printf(&graph, "%s", (locale_is_utf8() ? blocks : plain)[level]));
    }
    return graph.data;
}

static void add_executor(Table *table, const ExecutorInfo *executor, const Trend *trend, size_t graph_width) {
    _cleanup_free_ char *graph = format_graph(trend, graph_width);
    table_add(table, COLOUR_NONE, "%s", executor->name);
    table_add(table, executor_get_colour(executor), "%s", executor_get_state_text(executor));
    table_add(table, COLOUR_NONE, "%" PRIu32 "/%s", executor->active_count,
              executor->settings[SETTING_MAXIMUM_POOL_SIZE].text);
    table_add(table, COLOUR_NONE, "%" PRIu64, executor->completed_task_count);
    table_add(table, COLOUR_NONE, "%.*f", trend->rate < 10, trend->rate);
    table_add(table, COLOUR_NONE, "%" PRIu32, executor->queue_size);
    table_add(table, executor->queue_size > 0 ? COLOUR_YELLOW : COLOUR_DIM, "%s", graph);
}

static bool is_busy(const ExecutorInfo *executor) {
    return executor->active_count > 0 || executor->queue_size > 0;
}

/* Prints `shown_count` executors, preferring busy ones. */
static void print_executors(const View *view, size_t shown_count) {
    static const Column columns[] = {
        {"EXECUTOR", .min_width = 16},
        {"STATE"},
        {"ACTIVE", .is_right_aligned = true},
        {"DONE", .is_right_aligned = true},
        {"DONE/S", .is_right_aligned = true},
        {"QUEUED", .is_right_aligned = true},
        {"OVER TIME"},
        {},
    };
    const ExecutorInfo *executors = view->executors->executors;
    size_t count = view->executors->count, busy = 0, name_width = 0;
    for (size_t i = 0; i < count; i++) {
        busy += is_busy(&executors[i]);
        name_width = strlen(executors[i].name) > name_width ? strlen(executors[i].name) : name_width;
    }
    size_t used = NUMBERS_COLUMNS + name_width, width = get_terminal_columns(STDOUT_FILENO);
    size_t graph_width = width > used + GRAPH_COLUMNS_MIN ? width - used : GRAPH_COLUMNS_MIN;

    _cleanup_(table_clear) Table table = {columns};
    size_t idle_rows = shown_count > busy ? shown_count - busy : 0;
    for (size_t i = 0; i < count && shown_count > 0; i++) {
        if (!is_busy(&executors[i]) && idle_rows == 0)
            continue;
        idle_rows -= !is_busy(&executors[i]);
        shown_count--;
        add_executor(&table, &executors[i], &view->trends[i], graph_width);
    }
    table_print(&table);
}

static void print_totals(const View *view, size_t shown_count, size_t shown_batch_count) {
    uint64_t active = 0, queued = 0, waiting = 0, count = view->executors->count;
    for (const ExecutorInfo *executor = view->executors->executors;
         executor < view->executors->executors + count; executor++) {
        active += executor->active_count;
        queued += executor->queue_size;
        waiting += executor->waiting_count;
    }
    char part[32] = "", batches[64] = "";
    if (shown_batch_count < view->batches.count)
        snprintf(batches, sizeof(batches), ", %zu of %zu batches", shown_batch_count, view->batches.count);
    if (shown_count < count)
        snprintf(part, sizeof(part), "%zu of ", shown_count);
    printf("%s%" PRIu64 " running, %" PRIu64 " queued, %" PRIu64 " waiting%s (%s%" PRIu64
           " executor%s%s)\n\n",
           get_colour_sequence(stdout, COLOUR_BOLD), active, queued, waiting,
           get_colour_sequence(stdout, COLOUR_NONE), part, count, get_plural_suffix(count), batches);
}

static void print_running_tasks(const View *view, size_t shown_count) {
    _cleanup_(table_clear) Table table = {task_columns};
    for (size_t i = 0; i < shown_count; i++)
        table_add_task(&table, &view->running->tasks[i], view->executors->count > 1, false);
    putchar('\n');
    table_print(&table);
}

/* A table after the first takes two more rows: a gap and its heading. */
static size_t count_table_rows(size_t count) {
    return count > 0 ? count + 2 : 0;
}

/* Returns how many of `count` entries fit into `rows`. */
static size_t fit_table(size_t count, size_t rows) {
    return rows > 2 ? MIN(count, rows - 2) : 0;
}

void view_print(const View *view, size_t rows) {
    size_t available_rows = rows > 3 ? rows - 3 : 1; /* after the totals, a gap and the executors' heading */

    /* The batches get up to half of the rows, or more if the other tables do not need them. */
    size_t other_rows = view->executors->count + count_table_rows(view->running->count);
    size_t batches =
        fit_table(view->batches.count, available_rows - MIN(other_rows, (available_rows + 1) / 2));
    available_rows -= count_table_rows(batches);

    size_t tasks = MIN(view->running->count, available_rows > 2 ? (available_rows - 2) / 2 : 0);
    size_t executors = MIN(view->executors->count, available_rows - count_table_rows(tasks));
    tasks = fit_table(view->running->count, available_rows - executors);

    print_totals(view, executors, batches);
    print_executors(view, executors);
    if (batches > 0) {
        putchar('\n');
        print_batch_table(&view->batches, batches);
    }
    if (tasks > 0)
        print_running_tasks(view, tasks);
}

void view_print_json(const View *view) {
    json_object *executors = json_from_executors(view->executors), *running = json_new_array();
    for (size_t i = 0; i < view->running->count; i++)
        json_append(running, json_from_task(&view->running->tasks[i]));
    json_object *object = json_set(json_set(json_new_object(), "Executors", executors), "Running", running);
    json_print(json_set(object, "Batches", json_from_batch_list(&view->batches)));
}
