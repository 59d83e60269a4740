/* The verbs about executors and their settings: create, set, revert, remove and reload. */
#include <errno.h>
#include <string.h>

#include "basic/strv.h"
#include "caller-settings.h"
#include "connection/reply.h"
#include "format/allocation.h"
#include "format/json.h"
#include "format/messages.h"
#include "options/global-options.h"
#include "options/verb.h"
#include "selection/executors.h"

/* Removes and returns the first argument, unless it is a KEY=VALUE. */
static const char *pop_executor_name(char ***arguments) {
    return **arguments && !strchr(**arguments, '=') ? *(*arguments)++ : NULL;
}

/* With --host, local paths and variables do not apply, so `assignments` are copied unchanged. */
static char **resolve_settings(char *const *assignments, const ExecutorInfo *current) {
    if (!global.connection.host)
        return caller_settings_resolve(assignments, current);
    char **copy = NULL;
    check_oom(strv_copy(assignments, &copy));
    return copy;
}

static int create_executor(ExecutorClient *client, char **arguments) {
    const char *name = pop_executor_name(&arguments);
    if (!name && !global.executor)
        return print_usage_error("Name the new executor.");
    _cleanup_strv_free_ char **settings = resolve_settings(arguments, NULL);
    return select_executor(name, &name)
               ?: executor_client_create(client, name, settings, executor_blocking(NULL))
               ?: report_executor(client, name);
}

static int set_settings(ExecutorClient *client, char **arguments) {
    const char *name = pop_executor_name(&arguments);
    if (!arguments[0])
        return print_usage_error("Give at least one KEY=VALUE.");
    _cleanup_reply_ ExecutorReply *current = NULL;
    int r = select_executor(name, &name)
                ?: executor_client_get_executor(client, name, executor_blocking(&current));
    if (r != 0)
        return r;
    _cleanup_strv_free_ char **settings = resolve_settings(arguments, current->executors);
    return executor_client_configure(client, name, settings, executor_blocking(NULL))
               ?: report_executor(client, name);
}

static int revert_settings(ExecutorClient *client, char **arguments) {
    return apply_executor_action(client, arguments, executor_client_revert);
}

static int remove_executor(ExecutorClient *client, char **arguments) {
    const char *name = NULL;
    if (!arguments[0] && !global.executor)
        return print_usage_error("Name the executor to remove.");
    int r =
        select_executor(arguments[0], &name) ?: executor_client_remove(client, name, executor_blocking(NULL));
    if (r == 0 && global.json)
        json_print(json_set(json_new_object(), "Name", json_from_string(name)));
    return r;
}

static int reload_configuration(ExecutorClient *client, char **arguments) {
    int r = executor_client_reload(client, executor_blocking(NULL));
    if (r != 0 && r != -EINVAL)
        return r;

    _cleanup_reply_ ExecutorReply *reply = NULL;
    int query_status = executor_client_get_service(client, executor_blocking(&reply));
    if (query_status < 0)
        return query_status;
    char *const *errors = reply->service->configuration_errors;
    char *const *warnings = reply->service->configuration_warnings;
    if (global.json)
        json_print(json_set(json_set(json_new_object(), "ConfigurationErrors", json_from_strv(errors)),
                            "ConfigurationWarnings", json_from_strv(warnings)));
    STRV_FOREACH(warning, warnings)
        print_message("%s", *warning);
    if (r == 0 || !errors[0])
        return r;
    STRV_FOREACH(error, errors)
        print_message("%s", *error);
    return print_error("The other files were applied. Correct these and reload again.");
}

#define SETTINGS_HELP                                                                                        \
    "`executorctl show` lists the keys. A time takes a unit (500ms, 90s, 1h), a limit\n"                     \
    "may be infinity, and a list is quoted as in a shell. With a\n"                                          \
    "WorkerCommand, your PATH, PYTHONPATH and virtualenv are recorded in Environment.\n"

const Verb verb_create = {
    .name = "create",
    .arguments = "NAME [KEY=VALUE...]",
    .summary = "Create an executor",
    .details = SETTINGS_HELP,
    .examples = "executorctl create gpu CorePoolSize=1\n"
                "executorctl create web MaximumPoolSize=8 QueueCapacity=50 RejectionPolicy=block\n",
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .may_need_polkit = true,
    .creates_executor = true,
    .run = create_executor,
};

const Verb verb_set = {
    .name = "set",
    .arguments = "[NAME] KEY=VALUE...",
    .summary = "Change an executor's settings while it runs",
    .details = "All apply or none. They are stored, and override its file until `revert`.\n" SETTINGS_HELP,
    .examples = "executorctl set default CorePoolSize=8 MaximumPoolSize=16\n"
                "executorctl set builds TaskTimeout=30min Nice=10\n",
    .minimum_arguments = 1,
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .may_need_polkit = true,
    .run = set_settings,
};

const Verb verb_revert = {
    .name = "revert",
    .arguments = "[NAME]",
    .summary = "Drop run-time settings, back to the file and the defaults",
    .examples = "executorctl revert builds\n",
    .maximum_arguments = 1,
    .may_need_polkit = true,
    .run = revert_settings,
};

const Verb verb_remove = {
    .name = "remove",
    .arguments = "NAME",
    .summary = "Delete an executor and its history",
    .details = "It must have no unfinished task and no configuration file.\n",
    .examples = "executorctl shutdown --wait builds && executorctl remove builds\n",
    .maximum_arguments = 1,
    .may_need_polkit = true,
    .run = remove_executor,
};

const Verb verb_reload = {
    .name = "reload",
    .summary = "Read the configuration files again",
    .details = "They are executord/executors.d/NAME.conf, under ~/.config or /etc. Running work\n"
               "is not touched, and a file with an error keeps its last valid settings.\n",
    .examples = "executorctl reload\n",
    .may_need_polkit = true,
    .rejects_executor = true,
    .run = reload_configuration,
};
