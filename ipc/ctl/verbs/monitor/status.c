/* executorctl status */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "basic/cleanup.h"
#include "basic/strv.h"
#include "connection/reply.h"
#include "contract/settings.h"
#include "format/executor-text.h"
#include "format/json-records.h"
#include "format/json.h"
#include "format/messages.h"
#include "format/table.h"
#include "format/task-text.h"
#include "format/terminal.h"
#include "options/global-options.h"
#include "options/option.h"
#include "options/verb.h"
#include "selection/executors.h"
#include "selection/tasks.h"
#include "status-batch.h"
#include "status-block.h"
#include "status-task.h"
#include "verbs/task/task-table.h"

#define RUNNING_SHOWN 10
#define PENDING_SHOWN 5

static const char *label;

/* The task counts and unfinished tasks of one executor, or of all. */
typedef struct Activity {
    ExecutorReply *counts;
    ExecutorReply *tasks[EXECUTOR_TASK_RUNNING + 1]; /* the first few, by state */
} Activity;

static void activity_clear(Activity *activity) {
    executor_reply_free(activity->counts);
    for (size_t i = 0; i < ELEMENTSOF(activity->tasks); i++)
        executor_reply_free(activity->tasks[i]);
}

static int activity_fetch(ExecutorClient *client, const char *executor, Activity *activity) {
    ExecutorTaskFilter filter = {.executor = executor};
    int r = executor_client_count_tasks(client, &filter, executor_blocking(&activity->counts));
    for (unsigned state = 0; r == 0 && state < ELEMENTSOF(activity->tasks); state++) {
        filter.states = EXECUTOR_TASKS_IN(state);
        filter.limit = state == EXECUTOR_TASK_RUNNING ? RUNNING_SHOWN : PENDING_SHOWN;
        if (!global.json && activity->counts->counts[state] > 0)
            r = executor_client_list_tasks(client, &filter, executor_blocking(&activity->tasks[state]));
    }
    return r;
}

static void print_task_counts(const Activity *activity) {
    _cleanup_free_ char *counts = format_state_counts(activity->counts->counts);
    print_field("Tasks", COLOUR_NONE, "%s", counts);
}

static void print_unfinished_tasks(const Activity *activity, bool with_executor) {
    _cleanup_(table_clear) Table table = {task_columns};
    uint64_t shown_count = 0, unfinished = 0;
    for (int state = EXECUTOR_TASK_RUNNING; state >= 0; state--) {
        const ExecutorReply *page = activity->tasks[state];
        for (size_t i = 0; page && i < page->count; i++, shown_count++)
            table_add_task(&table, &page->tasks[i], with_executor, true);
        unfinished += activity->counts->counts[state];
    }
    if (shown_count == 0)
        return;
    putchar('\n');
    table_print(&table);
    if (unfinished > shown_count)
        printf("%sand %" PRIu64 " more%s\n", get_colour_sequence(stdout, COLOUR_DIM),
               unfinished - shown_count, get_colour_sequence(stdout, COLOUR_NONE));
}

static bool is_default_setting(const ExecutorSetting *setting) {
    return strcmp(setting->origin, "default") == 0;
}

/* Prints the settings up to SETTING_REJECTION_POLICY, and any other that is not at its default. */
static void print_settings(const ExecutorInfo *executor) {
    const char *name = "Settings";
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        const ExecutorSetting *setting = &executor->settings[id];
        if (id > SETTING_REJECTION_POLICY && is_default_setting(setting))
            continue;
        int padding = 28 - (int)(strlen(setting->key) + strlen(setting->text));
        print_field(TAKE(name, ""), is_default_setting(setting) ? COLOUR_DIM : COLOUR_NONE, "%s=%s%*s (%s)",
                    setting->key, setting->text, padding > 0 ? padding : 0, "", setting->origin);
    }
    print_field("", COLOUR_DIM, "The rest are defaults: `executorctl show %s`", executor->name);
}

static void print_run_state(const ExecutorInfo *executor) {
    Colour colour = executor_get_colour(executor);
    const char *state = executor->run_state;
    if (strcmp(state, "TERMINATED") == 0)
        print_field("State", colour, "%s; `executorctl start %s` opens it again", state, executor->name);
    else if (executor->paused)
        print_field("State", colour, "%s, paused until `executorctl resume %s`", state, executor->name);
    else
        print_field("State", colour, "%s%s", state,
                    strcmp(state, "RUNNING") == 0 ? ""
                                                  : "; it takes no new tasks, and ends with the last one");
}

static int print_executor_status(ExecutorClient *client, const char *name) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    _cleanup_(activity_clear) Activity activity = {};
    int r = executor_client_get_executor(client, name, executor_blocking(&reply))
                ?: activity_fetch(client, name, &activity);
    if (r != 0)
        return r;
    const ExecutorInfo *executor = reply->executors;
    if (global.json) {
        json_print(json_set(json_from_executor(executor), "Counts",
                            json_from_state_counts(activity.counts->counts)));
        return 0;
    }

    print_status_title(executor_get_colour(executor), executor->name);
    puts(executor->settings[SETTING_WORKER_COMMAND].words[0] ? " - pool of warm workers" : " - executor");
    print_run_state(executor);
    print_field("Workers", COLOUR_NONE, "%" PRIu32 " active, %" PRIu32 " in the pool (largest: %" PRIu32 ")",
                executor->active_count, executor->pool_size, executor->largest_pool_size);
    if (*executor->worker_error)
        print_field("Error", COLOUR_RED, "%s", executor->worker_error);
    print_task_counts(&activity);
    print_field("Counters", COLOUR_NONE, "%" PRIu32 " queued, %" PRIu64 " completed, %" PRIu64 " rejected",
                executor->queue_size, executor->completed_task_count, executor->rejected_count);
    print_settings(executor);
    print_unfinished_tasks(&activity, false);
    return 0;
}

static void print_service_errors(const ExecutorServiceInfo *service, const ExecutorReply *executors) {
    if (*service->storage_error)
        print_field("Storage", COLOUR_RED, "%s", service->storage_error);
    STRV_FOREACH(error, service->configuration_errors)
        print_field("Config", COLOUR_RED, "%s", *error);
    STRV_FOREACH(warning, service->configuration_warnings)
        print_field("Config", COLOUR_YELLOW, "%s", *warning);
    for (size_t i = 0; i < executors->count; i++)
        if (*executors->executors[i].worker_error)
            print_field("Workers", COLOUR_RED, "%s: %s", executors->executors[i].name,
                        executors->executors[i].worker_error);
}

static int print_service_status(ExecutorClient *client) {
    _cleanup_reply_ ExecutorReply *reply = NULL, *executors = NULL;
    _cleanup_(activity_clear) Activity activity = {};
    int r = executor_client_get_service(client, executor_blocking(&reply))
                ?: executor_client_get_executors(client, executor_blocking(&executors))
                ?: activity_fetch(client, NULL, &activity);
    if (r != 0)
        return r;
    const ExecutorServiceInfo *service = reply->service;
    if (global.json) {
        json_object *object =
            json_set(json_from_service(service), "Counts", json_from_state_counts(activity.counts->counts));
        json_print(json_set(object, "Executors", json_from_executors(executors)));
        return 0;
    }

    print_status_title(*service->storage_error            ? COLOUR_RED
                       : service->configuration_errors[0] ? COLOUR_YELLOW
                                                          : COLOUR_GREEN,
                       "executord");
    putchar('\n');
    print_field("Process", COLOUR_NONE, "%" PRIu32 ", version %s", service->process_id, service->version);
    print_task_counts(&activity);
    print_service_errors(service, executors);
    putchar('\n');
    print_executor_table(executors->executors, executors->count);
    print_unfinished_tasks(&activity, executors->count > 1);
    return 0;
}

static int print_status(ExecutorClient *client, char **arguments) {
    if (label && (arguments[0] || global.executor))
        return print_usage_error("--label cannot be combined with -e, an executor's name or a task's id.");
    if (label)
        return print_batch_status(client, label);
    uint64_t id;
    if (arguments[0] && parse_task_id(arguments[0], &id))
        return print_task_status(client, id);
    if (!arguments[0] && !global.executor)
        return print_service_status(client);
    const char *name = NULL;
    return select_executor(arguments[0], &name) ?: print_executor_status(client, name);
}

const Verb verb_status = {
    .name = "status",
    .arguments = "[OPTIONS] [NAME | ID]",
    .summary = "Describe the service, an executor, a task or a batch (the default)",
    .details = "It tells where each setting comes from, and why a task is not running yet.\n"
               "A number is a task's id; for an executor with such a name, use -e.\n",
    .examples = "executorctl\n"
                "executorctl status builds\n"
                "executorctl status 12\n"
                "executorctl status --label gz\n",
    .options = {(const Option[]){
        {'l', "label", "LABEL", parse_label_option, &label,
         "This batch: its progress, and its failures by cause"},
        {},
    }},
    .maximum_arguments = 1,
    .run = print_status,
};
