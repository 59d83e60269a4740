#include "executors.h"

#include <string.h>

#include "connection/reply.h"
#include "contract/names.h"
#include "format/json-records.h"
#include "format/json.h"
#include "format/messages.h"
#include "options/global-options.h"

int select_executor(const char *argument, const char **ret) {
    if (argument && global.executor && strcmp(argument, global.executor) != 0)
        return print_usage_error("Name one executor, not both '%.80s' and '%.80s'.", global.executor,
                                 argument);
    *ret = argument ?: global.executor ?: DEFAULT_EXECUTOR;
    return 0;
}

int get_selected_executors(ExecutorClient *client, const char *argument, ExecutorReply **ret) {
    if (!argument && !global.executor)
        return executor_client_get_executors(client, executor_blocking(ret));
    const char *name = NULL;
    return select_executor(argument, &name)
               ?: executor_client_get_executor(client, name, executor_blocking(ret));
}

int report_executor(ExecutorClient *client, const char *name) {
    if (!global.json)
        return 0;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_get_executor(client, name, executor_blocking(&reply));
    if (r == 0)
        json_print(json_from_executor(reply->executors));
    return r;
}

int apply_executor_action(ExecutorClient *client, char **arguments, ExecutorAction *action) {
    const char *name = NULL;
    return select_executor(arguments[0], &name)
               ?: action(client, name, executor_blocking(NULL)) ?: report_executor(client, name);
}
