/* The options of the verbs that submit tasks. */
#pragma once

#include "executor-client.h"
#include "option.h"

/* single_task_option_table has the options that `map` does not accept. */
extern const Option task_option_table[], single_task_option_table[];

/* The options that a call to a warm worker shares with tasks, and their values. */
extern const Option scheduling_option_table[];
ExecutorTaskOptions scheduling_options_get(void);

/* Validates `command`, and returns the parsed options with this process's environment, working directory,
 * umask and attributes. block_usec is infinite without --block. The pointers in *ret are valid until exit.
 * Returns a status. */
int task_options_get(char *const *command, ExecutorTaskOptions *ret);

/* The same for `run`, whose command also gets this process's descriptors. */
int task_options_get_with_descriptors(char *const *command, ExecutorTaskOptions *ret);

/* The options that `edit` accepts, and their values. `command` may be empty. Returns a status. */
extern const Option editable_option_table[];
int editable_options_get(char *const *command, ExecutorTaskOptions *ret);

int32_t task_options_get_priority(void);

/* Whether task_options_get() has set `check_context`. */
bool task_options_has_context_check(void);

/* The program that --shell selects, or NULL without that option. */
const char *task_options_get_shell(void);

/* Whether it was given as --shell=PATH. */
bool task_options_has_shell_path(void);

/* Acts as --shell. */
void task_options_imply_shell(void);

/* Returns the command to submit: `argv`, or with --shell a shell that runs `argv` joined by spaces. The
 * caller frees it with strv_free(). */
char **build_task_command(char *const *argv);

/* Prints why the task with `options` was rejected, and returns the exit status. */
int report_rejection(const ExecutorTaskOptions *options, const ExecutorReply *reply);
