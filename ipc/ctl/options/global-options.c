#include "global-options.h"

#include <stdlib.h>

#include "format/messages.h"
#include "option.h"
#include "verb.h"

GlobalOptions global;
static bool user_service, use_bus;

/* Rejects an empty `value`, so that an unset shell variable does not select the local service. */
static const char *parse_name_option(const Option *option, const char *value) {
    return *value ? parse_text_option(option, value) : "a non-empty name";
}

const Option global_option_table[] = {
    {'e', "executor", "NAME", parse_name_option, &global.executor, "The executor to use"},
    {0, "json", NULL, parse_flag_option, &global.json, "Print JSON"},
    {0, "user", NULL, parse_flag_option, &user_service, "Your own service (the default)"},
    {0, "system", NULL, parse_flag_option, &global.connection.system, "The system service"},
    {'H', "host", "[USER@]HOST", parse_name_option, &global.connection.host,
     "The system service of HOST, through ssh"},
    {0, "no-ask-password", NULL, parse_flag_option, &global.no_ask_password,
     "Fail where polkit would ask for a password"},
    {0, "bus", NULL, parse_flag_option, &use_bus, "Connect through the bus, not the direct socket"},
    {0, "address", "ADDRESS", parse_name_option, &global.connection.address, "Connect to this D-Bus address"},
    {'h', "help", NULL, parse_flag_option, &global.show_help, "Show help, also after a verb"},
    {0, "version", NULL, parse_flag_option, &global.show_version, "Show the version"},
    {},
};

int resolve_global_options(const Verb *verb) {
    ExecutorClientOptions *connection = &global.connection;
    if (user_service && (connection->system || connection->host))
        return print_usage_error("--user cannot be combined with --system or --host.");
    if (connection->address && (use_bus || connection->host))
        return print_usage_error("--address cannot be combined with --bus or --host.");
    if (global.executor && verb->rejects_executor)
        return print_usage_error("`%s` applies to all executors; leave out -e.", verb->name);
    if (use_bus)
        connection->address = "bus";
    return 0;
}

bool uses_system_service(void) {
    return global.connection.system || global.connection.host;
}

bool uses_user_service(void) {
    const char *address = global.connection.address ?: getenv("EXECUTORD_ADDRESS");
    return !global.connection.system && !global.connection.host && !(address && *address);
}
