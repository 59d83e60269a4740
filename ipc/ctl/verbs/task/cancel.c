/* executorctl cancel */
#include "basic/cleanup.h"
#include "control.h"
#include "options/verb.h"
#include "selection/tasks.h"

static int cancel_tasks(ExecutorClient *client, char **arguments) {
    _cleanup_(selection_clear) Selection selection = {};
    return selection_parse(arguments, &selection)
               ?: apply_filter_operation(client, &selection, (FilterOperation){executor_client_cancel_tasks},
                                         "Cancelled");
}

const Verb verb_cancel = {
    .name = "cancel",
    .arguments = "[OPTIONS] [ID...]",
    .summary = "Cancel tasks, in whatever state",
    .details = "A running command's whole tree gets SIGTERM, then SIGKILL after KillGrace.\n",
    .examples = "executorctl cancel 12 13\n"
                "executorctl cancel --label gz\n"
                "executorctl cancel -e builds --state queued\n",
    .options = {selection_option_table},
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .run = cancel_tasks,
};
