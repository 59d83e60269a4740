/* executorctl: finds the verb, parses its options, and turns its status into an exit status. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "basic/strv.h"
#include "complete.h"
#include "connection/authorize.h"
#include "connection/service.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "help.h"
#include "options/compatibility-hints.h"
#include "options/descriptors.h"
#include "options/global-options.h"
#include "options/option.h"
#include "options/parser.h"
#include "options/verb.h"
#include "verb-table.h"

static int call_verb(const Verb *verb, char **arguments) {
    size_t count = strv_length(arguments);
    if (count < verb->minimum_arguments)
        return print_usage_error("Too few arguments for `%s %s`.", verb->name, verb->arguments);
    if (count > verb->maximum_arguments)
        return print_usage_error("Unexpected argument '%.80s': too many for `%s`, which takes at most %zu.",
                                 arguments[verb->maximum_arguments], verb->name, verb->maximum_arguments);

    authorize_prepare(verb, !global.no_ask_password);
    ExecutorClient *client;
    check_oom(executor_client_new(&global.connection, &client));
    int r = verb->connects_itself ? 0 : service_connect(client);
    if (r == 0)
        r = verb->run(client, arguments);
    int status = r < 0 ? report_client_error(r, executor_client_error(client)) : r;
    if (r == -ENXIO)
        print_task_verb_hint(verb->name, arguments[0]);
    executor_client_free(client);
    return status;
}

/* argv[0] is the name of the verb. */
static int run_verb(char **argv) {
    const Verb *verb = find_verb(argv[0]);
    if (!verb)
        return reject_unknown_verb(argv[0]);
    set_usage_verb(verb->name);

    if (verb->parse_dash_argument && argv[1] && argv[1][0] == '-' &&
        !verb->parse_dash_argument(NULL, argv[1] + 1))
        argv++;

    const Option *tables[OPTION_TABLES_MAX + 2] = {global_option_table};
    memcpy(tables + 1, verb->options, sizeof(verb->options));
    char **arguments;
    int r = options_parse(verb->name, tables, verb->takes_command, argv, &arguments);
    if (r != 0)
        return r;
    if (global.show_version)
        return puts("executorctl " PROJECT_VERSION) < 0;
    if (global.show_help)
        return print_verb_help(verb);
    return resolve_global_options(verb) ?: call_verb(verb, arguments);
}

static int run_command_line(char **argv) {
    if (argv[1] && strcmp(argv[1], "--complete") == 0)
        return print_completions(argv + 2);

    int r = options_parse(NULL, (const Option *[]){global_option_table, NULL}, true, argv, &argv);
    if (r != 0)
        return r;
    if (argv[0] && strcmp(argv[0], "help") == 0) {
        global.show_help = true;
        argv++;
    }
    if (argv[0])
        return run_verb(argv);
    return global.show_help ? print_help() : run_verb((char *[]){"status", NULL});
}

int main(int argc, char **argv) {
    descriptors_fill_closed_streams();
    set_message_connection(&global.connection);
    /* With SIGCHLD ignored, the exit status of a caller-runs command would be lost. */
    signal(SIGCHLD, SIG_DFL);

    int status = run_command_line(argv);
    if (flush_output() < 0)
        return print_error("Cannot write the output: %s.", strerror(-flush_output()));
    return status;
}
