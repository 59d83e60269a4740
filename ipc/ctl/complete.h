/* `executorctl --complete WORD...`, which the completion scripts of all shells call.
 *
 * The words follow the program name, and the last is the one to complete. The output is one candidate per
 * line, optionally followed by a tab and a description; or the line ":files"; or ":command N" if the words
 * from index N (from 1) are another program's command line. It never starts a daemon. */
#pragma once

/* Returns a status. */
int print_completions(char **words);
