/* executorctl batches */
#include "basic/cleanup.h"
#include "batch-table.h"
#include "format/json.h"
#include "format/messages.h"
#include "options/global-options.h"
#include "options/option.h"
#include "options/verb.h"

static bool only_unfinished;

static int list_batches(ExecutorClient *client, char **arguments) {
    _cleanup_(batch_list_clear) BatchList list = {};
    int r =
        global.executor ? executor_client_get_executor(client, global.executor, executor_blocking(NULL)) : 0;
    r = r ?: batch_list_fetch(&list, client, global.executor, only_unfinished);
    if (r != 0)
        return r;
    if (global.json)
        json_print(json_from_batch_list(&list));
    else if (list.count > 0)
        print_batch_table(&list, list.count);
    else
        print_message(global.executor || only_unfinished ? "No batch matches."
                                                         : "No batches. `executorctl map COMMAND` adds one.");
    return 0;
}

const Verb verb_batches = {
    .name = "batches",
    .arguments = "[OPTIONS]",
    .summary = "List the batches, with their progress, rate and time left",
    .details = "A batch is the items and tasks of one label. A + after its total means that\n"
               "its input is incomplete.\n",
    .examples = "executorctl batches\n"
                "executorctl batches --unfinished --json | jq -r '.[].Label'\n",
    .options = {(const Option[]){
        {0, "unfinished", NULL, parse_flag_option, &only_unfinished, "Omit the batches that have ended"},
        {},
    }},
    .run = list_batches,
};
