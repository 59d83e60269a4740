/* executorctl promote */
#include "basic/cleanup.h"
#include "connection/reply.h"
#include "contract/names.h"
#include "control.h"
#include "options/global-options.h"
#include "options/option.h"
#include "options/verb.h"
#include "selection/tasks.h"

#define UNSTARTED_STATES (EXECUTOR_TASKS_IN(EXECUTOR_TASK_WAITING) | EXECUTOR_TASKS_IN(EXECUTOR_TASK_QUEUED))

static int32_t priority;
static bool has_priority;

static int raise_priority_above_page(ExecutorClient *client, const ExecutorTaskInfo *tasks, size_t count,
                                     void *userdata) {
    for (size_t i = 0; i < count; i++)
        if (tasks[i].priority >= priority)
            priority = tasks[i].priority + (tasks[i].priority < INT32_MAX);
    return 0;
}

/* Sets `priority` to one above all unstarted tasks, or to INT32_MAX if there are more than LIST_PAGE_MAX. */
static int compute_top_priority(ExecutorClient *client) {
    ExecutorTaskFilter filter = {.executor = global.executor, .states = UNSTARTED_STATES};
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_count_tasks(client, &filter, executor_blocking(&reply));
    if (r < 0)
        return r;
    priority = reply->count > LIST_PAGE_MAX ? INT32_MAX : 1;
    return priority == INT32_MAX ? 0 : filter_visit_pages(client, &filter, raise_priority_above_page, NULL);
}

static int promote_task(ExecutorClient *client, uint64_t id, ExecutorCompletion completion) {
    return executor_client_set_priority(client, id, priority, completion);
}

static int promote_tasks(ExecutorClient *client, char **arguments) {
    _cleanup_(selection_clear) Selection selection = {};
    TaskOperation operation = {promote_task};
    int r = select_tasks(client, arguments, UNSTARTED_STATES, &selection);
    if (r == 0 && !has_priority)
        r = compute_top_priority(client);
    if (r == 0)
        r = apply_task_operation(client, &selection, &operation);
    if (r == 0)
        report_count(&selection, "Moved", operation.count);
    return r;
}

static const char *parse_priority_option(const Option *option, const char *value) {
    has_priority = true;
    return parse_integer_option(option, value);
}

const Verb verb_promote = {
    .name = "promote",
    .arguments = "[OPTIONS] [ID...]",
    .summary = "Move tasks to the front of the queue",
    .examples = "executorctl promote 12\n"
                "executorctl promote --label nightly --priority -5\n",
    .options = {(const Option[]){
                    {'p', "priority", "N", parse_priority_option, &priority, "Set this priority instead"},
                    {},
                },
                selection_option_table},
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .may_need_polkit = true,
    .run = promote_tasks,
};
