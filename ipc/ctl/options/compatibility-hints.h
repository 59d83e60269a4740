/* Compatibility hints for the verbs and options of pueue, task-spooler, xargs, GNU parallel and systemctl. */
#pragma once

#include <stdbool.h>

/* Each prints a usage error, with the executorctl equivalent if there is one, and returns the exit status.
 * `verb` is NULL for an option that precedes the verb. */
int reject_unknown_verb(const char *argument);
int reject_unknown_option(const char *verb, const char *argument);

/* Rejects an option at argv[0] that `verb` has too, where its value shows that GNU parallel's or xargs'
 * option of that name is meant. Returns a status. */
int check_foreign_option(const char *verb, char *const *argv);

/* Whether `program` is a line for the shell rather than the name of a program. */
bool is_shell_line(const char *program);

/* Rejects a numeric argv[0], which is probably a value of the preceding option. Warns if argv[0] looks like a
 * shell command line and `shell` is false. Returns a status. */
int check_command(char *const *argv, bool shell);

/* Rejects GNU parallel syntax in the command of a map. Returns a status. */
int check_map_command(char *const *argv, bool allows_operators);

/* Call it when the executor `name` does not exist. If `name` is a task id, prints the equivalent of `verb`
 * for tasks. */
void print_task_verb_hint(const char *verb, const char *name);
