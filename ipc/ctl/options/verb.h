/* The definition of a verb. To add one, define `const Verb verb_NAME` in a file under verbs/, and add a row
 * to VERB_TABLE in verb-table.c.
 *
 * A verb, and each function documented so, returns a *status*: 0; a positive exit status, after printing the
 * error; or the negative errno of the library call that just failed, which main() prints. */
#pragma once

#include "executor-client.h"
#include "option.h"

#define ARGUMENTS_UNLIMITED SIZE_MAX

typedef struct Verb {
    const char *name;
    const char *arguments; /* the synopsis, such as "[OPTIONS] [--] COMMAND..." */
    const char *summary;
    const char *details;  /* whole lines, or NULL */
    const char *examples; /* whole lines */
    const Option *options[OPTION_TABLES_MAX];
    size_t minimum_arguments, maximum_arguments;
    bool takes_command;                /* its options end at the first argument */
    bool connects_itself;              /* with service_connect(); otherwise `client` is connected */
    bool may_need_polkit;              /* on the system service, for a caller other than root */
    bool rejects_executor;             /* -e is a usage error */
    bool creates_executor;             /* completion does not offer existing names */
    OptionParser *parse_dash_argument; /* may consume a first argument such as -9; gets it without the dash */
    int (*run)(ExecutorClient *client, char **arguments);
} Verb;
