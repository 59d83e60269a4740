/* map --resume: retries what has not succeeded. With a command, the input continues the newest part of that
 * command. A part whose key is the id of another continues that one's input. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "basic/strv.h"
#include "connection/reply.h"
#include "connection/service.h"
#include "format/messages.h"
#include "format/task-text.h"
#include "format/values.h"
#include "map.h"
#include "options/task-options.h"
#include "script.h"

bool map_uses_sequence_number(const Map *map) {
    const Buffer *template = source_get_template(map->source);
    return memmem(template->data, template->size, "{#}", 3);
}

static bool changes_tasks(const ExecutorTaskOptions *options) {
    return options->has_priority || options->has_retries || options->timeout_usec || options->delay_usec ||
           options->after.count || options->after_any.count || options->after_failure.count ||
           options->after_label || options->held || options->exit_type || options->halt_group ||
           (options->environment && options->environment[0]);
}

static ExecutorTaskOptions get_retry_options(const ExecutorTaskOptions *options) {
    return (ExecutorTaskOptions){
        .environment = options->environment,
        .priority = options->priority,
        .has_priority = options->has_priority,
        .retries = options->retries,
        .has_retries = options->has_retries,
        .timeout_usec = options->timeout_usec,
        .delay_usec = options->delay_usec,
        .after = options->after,
        .after_any = options->after_any,
        .after_failure = options->after_failure,
        .after_label = options->after_label,
        .held = options->held,
        .exit_type = options->exit_type,
        .output_limit = options->output_limit,
        .halt_group = options->halt_group,
    };
}

static int check_shell(char *const *argv) {
    if (script_is_command(argv) && task_options_has_shell_path() &&
        strcmp(argv[0], task_options_get_shell()) != 0)
        return print_error(
            "These tasks keep their shell, %s. Give --shell without a path, or start a new map.", argv[0]);
    return 0;
}

/* Ignores the shell that --shell selected, because $SHELL may differ between runs. */
static bool is_same_template(char *const *a, char *const *b) {
    bool are_scripts = script_is_command(a) && script_is_command(b);
    return strv_equal(a + are_scripts, b + are_scripts);
}

/* Whether the input of a part is incomplete, and no later run of its command has a complete one. */
static bool batch_lacks_input(const ExecutorBatchInfo *batch) {
    for (size_t i = 0; i < batch->n_parts; i++) {
        bool is_complete = false;
        for (size_t j = i; j < batch->n_parts && !is_complete; j++)
            is_complete =
                batch->parts[j].input_complete &&
                is_same_template(batch->parts[i].command_template, batch->parts[j].command_template);
        if (!is_complete)
            return true;
    }
    return false;
}

static const ExecutorPartInfo *find_continued_part(const Map *map, const ExecutorBatchInfo *batch) {
    _cleanup_free_ char **template = index_arguments(source_get_template(map->source));
    for (size_t i = batch->n_parts; i-- > 0;)
        if (is_same_template(batch->parts[i].command_template, template))
            return &batch->parts[i];
    return NULL;
}

static int continue_part(Map *map, const ExecutorBatchInfo *batch, const ExecutorPartInfo *part) {
    if (part->items_per_task != (source_get_items_per_task(map->source) ?: EXECUTOR_ITEMS_AUTOMATIC))
        return print_error(
            "The earlier run gave another number of items to each command; give the same -n or -X.");

    uint64_t task_count = 0, key = part->id;
    for (size_t i = batch->n_parts; i-- > 0;)
        if (batch->parts[i].id == key) {
            stored_items_prepend(&map->resume.stored, &batch->parts[i]);
            task_count += howmany(batch->parts[i].item_count, part->items_per_task);
            key = batch->parts[i].key;
        }

    /* With -X, each item that has no task yet may still take a number. */
    bool is_automatic = part->items_per_task == EXECUTOR_ITEMS_AUTOMATIC;
    feed_continue_part(map, part,
                       is_automatic ? part->next_sequence_number + part->pending_count + part->skipped_count
                                    : task_count + 1);
    return 0;
}

/* For a batch without parts. */
static int select_pool_of_tasks(Map *map) {
    _cleanup_reply_ ExecutorReply *newest = NULL;
    ExecutorTaskFilter filter = {.label = map->task.label, .reverse = true, .limit = 1};
    int r = executor_client_list_tasks(map->client, &filter, executor_blocking(&newest));
    if (r != 0 || newest->count == 0)
        return r ?: pool_select(map, NULL);
    return check_shell(newest->tasks->argv) ?: pool_select(map, newest->tasks->executor);
}

static int select_part(Map *map, const ExecutorBatchInfo *batch) {
    const ExecutorPartInfo *part = map->source ? find_continued_part(map, batch) : NULL;
    uint64_t item_count = 0;
    for (size_t i = 0; i < batch->n_parts; i++)
        item_count += batch->parts[i].item_count;
    if (map->source && !part && item_count > 0 && map_uses_sequence_number(map))
        return print_error(
            "The earlier run had another command, so {#} would repeat its numbers; give the same command.");

    journal_import_open(map, batch);
    if (batch->n_parts == 0)
        return select_pool_of_tasks(map);
    const ExecutorPartInfo *newest = part ?: &batch->parts[batch->n_parts - 1];
    return check_shell(newest->command_template) ?: (part ? continue_part(map, batch, part) : 0) ?: pool_select(map, newest->executor);
}

/* Cancelled tasks are retried with the new options. */
static int cancel_unstarted(Map *map) {
    ExecutorTaskFilter filter = {.label = map->task.label,
                                 .states =
                                     EXECUTOR_TASKS_UNFINISHED & ~EXECUTOR_TASKS_IN(EXECUTOR_TASK_RUNNING)};
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_cancel_tasks(map->client, &filter, executor_blocking(NULL))
                ?: executor_client_get_batch(map->client, map->task.label, executor_blocking(&reply));
    if (r != 0)
        return r;
    totals_init_resumed(map, reply->batches);
    results_start_after(map, reply->batches->finish_sequence);
    uint64_t count = sum_state_counts(reply->batches->counts, EXECUTOR_TASKS_UNFINISHED);
    if (count > 0)
        print_message("Running already, with the earlier options: %" PRIu64 " item%s.", count,
                      get_plural_suffix(count));
    return 0;
}

void resume_clear(MapResume *resume) {
    stored_items_free(resume->stored);
    journal_import_free(resume->journal);
    buffer_clear(&resume->plain.ids);
    *resume = (MapResume){};
}

int resume_prepare(Map *map) {
    resume_clear(&map->resume);
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = results_retain(map)
                ?: executor_client_get_batch(map->client, map->task.label, executor_blocking(&reply));
    if (r == -ENOENT) {
        journal_import_open(map, &(ExecutorBatchInfo){});
        if (!map->source || !map->resume.journal)
            return print_error("No task has the label '%s'. See `executorctl batches`.", map->task.label);
        map->resume.needs_retry = true;
        return pool_select(map, NULL);
    }
    if (r != 0)
        return r;

    const ExecutorBatchInfo *batch = reply->batches;
    totals_init_resumed(map, batch);
    results_start_after(map, batch->finish_sequence);
    r = select_part(map, batch);
    bool has_unfinished = sum_state_counts(batch->counts, EXECUTOR_TASKS_UNFINISHED) > 0;
    if (r == 0 && has_unfinished && changes_tasks(&map->task))
        r = cancel_unstarted(map);

    /* Earlier tasks are outside the halt group, and an import needs their outcomes. */
    map->resume.awaits_earlier_tasks = has_unfinished && (map->options.halt || journal_import_is_active(map));
    map->resume.needs_retry = true;
    resume_update(map, batch, false);
    totals_invalidate(map, map->resume.awaits_earlier_tasks);
    return r ?: results_retain(map);
}

bool resume_is_ready(const Map *map) {
    if (!map->resume.needs_retry || map->resume.awaits_earlier_tasks || map->feed.is_in_flight)
        return false;
    return !journal_import_is_active(map) || map->feed.has_failed ||
           (feed_has_part(map) && feed_is_flushed(map) &&
            (journal_import_is_matched(map) || source_is_done(map->source)));
}

int resume_advance(Map *map) {
    if (map->loop.stop_reason || !resume_is_ready(map))
        return 0;
    ExecutorTaskOptions options = get_retry_options(&map->task);
    int r = plain_retries_load(map) ?: plain_retries_advance(map, &options);
    if (r == 0 && plain_retries_are_left(map))
        return 0;
    if (r == 0)
        r = executor_client_retry_batch(map->client, map->task.label, 0, map->resume.plain.is_loaded,
                                        &options, executor_blocking(NULL));
    if (r > 0 || connection_was_lost(r))
        return r;
    if (r != 0) {
        output_prepare_message(map);
        map_record_failure(map, print_error("%s", executor_client_error(map->client)));
        resume_abort(map);
    }
    journal_import_end(map);
    map->resume.needs_retry = false;
    results_expect_more(map);
    return 0;
}

void resume_update(Map *map, const ExecutorBatchInfo *batch, bool is_idle) {
    map->resume.awaits_earlier_tasks &= !is_idle;
    map->resume.has_incomplete_part = !map->source && batch_lacks_input(batch);
}

void resume_abort(Map *map) {
    if (map->resume.needs_retry && map->source)
        feed_abort(map, 0);
    map->resume.needs_retry = map->resume.awaits_earlier_tasks = false;
}
