/* executorctl hold, and executorctl release */
#include <unistd.h>

#include "basic/cleanup.h"
#include "connection/reply.h"
#include "control.h"
#include "options/global-options.h"
#include "options/verb.h"
#include "selection/batches.h"
#include "selection/tasks.h"

/* Otherwise a mistyped label would look like a batch with nothing to hold or release. */
static int parse_selection(ExecutorClient *client, char **arguments, Selection *selection) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = selection_parse(arguments, selection);
    if (r != 0 || !selection->filter.label || !*selection->filter.label || selection->ids.size > 0)
        return r;

    /* Root also selects the tasks of other users, whose batches are not its own. */
    return uses_system_service() && geteuid() == 0 ? 0 : batch_get(client, selection->filter.label, &reply);
}

static int hold_tasks(ExecutorClient *client, char **arguments) {
    _cleanup_(selection_clear) Selection selection = {};
    int r = parse_selection(client, arguments, &selection);
    if (r != 0 || selection.ids.size == 0 || selection_has_filter(&selection))
        return r
                   ?: apply_filter_operation(client, &selection,
                                             (FilterOperation){executor_client_hold_tasks}, "Held");

    /* One call for each id, since a task that has started is an error here. */
    TaskOperation operation = {.apply = executor_client_hold};
    r = selection_require(client, &selection) ?: apply_task_operation(client, &selection, &operation);
    if (r == 0)
        report_count(&selection, "Held", operation.count);
    return r;
}

static int release_tasks(ExecutorClient *client, char **arguments) {
    _cleanup_(selection_clear) Selection selection = {};
    return parse_selection(client, arguments, &selection)
               ?: apply_filter_operation(client, &selection, (FilterOperation){executor_client_release_tasks},
                                         "Released");
}

const Verb verb_hold = {
    .name = "hold",
    .arguments = "[OPTIONS] [ID...]",
    .summary = "Keep tasks from starting until they are released",
    .details = "A task that has started is an error if given by id, and is skipped otherwise.\n",
    .examples = "executorctl hold 12 13\n"
                "executorctl hold --label gz\n",
    .options = {selection_option_table},
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .run = hold_tasks,
};

const Verb verb_release = {
    .name = "release",
    .arguments = "[OPTIONS] [ID...]",
    .summary = "Let held tasks start",
    .details = "A task keeps its priority, its age, and any delay or dependencies.\n",
    .examples = "executorctl release 12 13\n"
                "executorctl release --label gz\n",
    .options = {selection_option_table},
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .run = release_tasks,
};
