/* executorctl clean */
#include "basic/cleanup.h"
#include "contract/names.h"
#include "control.h"
#include "options/verb.h"
#include "selection/tasks.h"

static int clean_tasks(ExecutorClient *client, char **arguments) {
    _cleanup_(selection_clear) Selection selection = {};
    int r = selection_parse(arguments, &selection);
    if (selection_is_empty(&selection))
        selection.filter.executor = DEFAULT_EXECUTOR;
    return r
               ?: apply_filter_operation(client, &selection, (FilterOperation){executor_client_clean},
                                         "Deleted");
}

const Verb verb_clean = {
    .name = "clean",
    .arguments = "[OPTIONS] [ID...]",
    .summary = "Delete finished tasks and their output",
    .details = "Without a selection, those of the executor `default`.\n",
    .examples = "executorctl clean --state succeeded\n"
                "executorctl clean -e builds\n",
    .options = {selection_option_table},
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .run = clean_tasks,
};
