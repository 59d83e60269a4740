/* Messages and errors on standard error. Control characters are always escaped. */
#pragma once

#include <stdio.h>

#include "contract/task-state.h"
#include "executor-client.h"

/* Sets the verb whose --help a usage error refers to. */
void set_usage_verb(const char *name);

/* Sets the options that add_connection_options() reads. It keeps the pointer. */
void set_message_connection(const ExecutorClientOptions *options);

/* Copies `text`, inserting --system, -H or --address after each "`executorctl", so that a suggested command
 * uses the same service. The caller frees the result. */
char *add_connection_options(const char *text);

/* Prints one line after the program name, with add_connection_options() applied. The second also refers to
 * the verb's --help. */
void print_message(const char *format, ...) __attribute__((format(printf, 1, 2)));
void print_usage_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* These print a message and evaluate to the exit status. */
#define print_error(...) (print_message(__VA_ARGS__), EXIT_OTHER_FAILURE)
#define print_usage_error(...) (print_usage_message(__VA_ARGS__), EXIT_OTHER_FAILURE)

/* Prints the `message` of a library call that failed with the negative errno `error`, and returns the exit
 * status. */
int report_client_error(int error, const char *message);

/* Flushes standard output. Returns 0, or the negative errno of the first write that failed. */
int flush_output(void);
