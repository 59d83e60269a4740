/* The verbs about an executor's run state and workers. */
#include <inttypes.h>

#include "connection/reply.h"
#include "connection/service.h"
#include "format/messages.h"
#include "format/values.h"
#include "options/option.h"
#include "options/verb.h"
#include "selection/executors.h"

static bool cancel_all, await_termination;

static int shutdown_executor(ExecutorClient *client, char **arguments) {
    const char *name = NULL;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = select_executor(arguments[0], &name)
                ?: (cancel_all ? executor_client_shutdown_now
                               : executor_client_shutdown)(client, name, executor_blocking(&reply));
    if (r != 0)
        return r;
    if (reply->count > 0)
        print_message("%" PRIu64
                      " task%s never started. After `executorctl start %s`, `executorctl retry -e %s --state "
                      "cancelled` runs what was cancelled.",
                      reply->count, get_plural_suffix(reply->count), name, name);
    if (await_termination)
        r = CALL_WITH_RECONNECT(client, executor_client_await_termination(
                                            client, name, EXECUTOR_CLIENT_FOREVER, executor_blocking(NULL)));
    return r ?: report_executor(client, name);
}

static int start_executor(ExecutorClient *client, char **arguments) {
    return apply_executor_action(client, arguments, executor_client_start);
}

static int pause_executor(ExecutorClient *client, char **arguments) {
    return apply_executor_action(client, arguments, executor_client_pause);
}

static int resume_executor(ExecutorClient *client, char **arguments) {
    return apply_executor_action(client, arguments, executor_client_resume);
}

static int renew_workers(ExecutorClient *client, char **arguments) {
    return apply_executor_action(client, arguments, executor_client_renew_workers);
}

static int prestart_workers(ExecutorClient *client, char **arguments) {
    return apply_executor_action(client, arguments, executor_client_prestart);
}

const Verb verb_shutdown = {
    .name = "shutdown",
    .arguments = "[OPTIONS] [NAME]",
    .summary = "Reject new tasks, and let the accepted ones run",
    .details = "The executor stays shut down, across restarts, until `start`.\n",
    .examples = "executorctl shutdown --wait builds\n"
                "executorctl shutdown --now builds\n",
    .options = {(const Option[]){
        {0, "now", NULL, parse_flag_option, &cancel_all, "Cancel every task instead"},
        {0, "wait", NULL, parse_flag_option, &await_termination, "Return once the last task has ended"},
        {},
    }},
    .maximum_arguments = 1,
    .may_need_polkit = true,
    .run = shutdown_executor,
};

const Verb verb_start = {
    .name = "start",
    .arguments = "[NAME]",
    .summary = "Restart an executor that was shut down",
    .examples = "executorctl start builds\n",
    .maximum_arguments = 1,
    .may_need_polkit = true,
    .run = start_executor,
};

const Verb verb_pause = {
    .name = "pause",
    .arguments = "[NAME]",
    .summary = "Start no more tasks; running ones continue",
    .examples = "executorctl pause builds\n",
    .maximum_arguments = 1,
    .may_need_polkit = true,
    .run = pause_executor,
};

const Verb verb_resume = {
    .name = "resume",
    .arguments = "[NAME]",
    .summary = "Start tasks again after a pause",
    .examples = "executorctl resume builds\n",
    .maximum_arguments = 1,
    .may_need_polkit = true,
    .run = resume_executor,
};

const Verb verb_renew = {
    .name = "renew",
    .arguments = "[NAME]",
    .summary = "Replace the workers one at a time, failing no request",
    .examples = "executorctl renew thumbnails\n",
    .maximum_arguments = 1,
    .may_need_polkit = true,
    .run = renew_workers,
};

const Verb verb_prestart = {
    .name = "prestart",
    .arguments = "[NAME]",
    .summary = "Start the core workers now, ahead of any task",
    .examples = "executorctl prestart thumbnails\n",
    .maximum_arguments = 1,
    .may_need_polkit = true,
    .run = prestart_workers,
};
