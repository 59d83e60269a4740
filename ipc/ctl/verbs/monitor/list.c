/* executorctl list */
#include "connection/reply.h"
#include "format/executor-text.h"
#include "format/json-records.h"
#include "format/json.h"
#include "options/global-options.h"
#include "options/verb.h"
#include "selection/executors.h"

static int list_executors(ExecutorClient *client, char **arguments) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = get_selected_executors(client, NULL, &reply);
    if (r == 0 && global.json)
        json_print(json_from_executors(reply));
    else if (r == 0)
        print_executor_table(reply->executors, reply->count);
    return r;
}

const Verb verb_list = {
    .name = "list",
    .summary = "List the executors",
    .examples = "executorctl list\n"
                "executorctl list --json | jq -r '.[].Name'\n",
    .run = list_executors,
};
