/* Signal handling for the verbs that block on the connection: `run`, `map` and `top`. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Installs handlers for the signals that are not ignored. Returns a descriptor that is readable while a
 * signal is pending, or a negative errno. */
int signals_catch(void);

/* The next pending signal, or 0. */
int signals_read_next(void);

/* Whether the default action of the caught signal `number` terminates a process. */
bool signal_is_fatal(int number);

/* Forwards signals directly to the child `pid`; 0 stops the forwarding. */
void signals_forward_to_child(pid_t pid, void *userdata);

/* Stops this process as SIGTSTP would, and returns once it is continued. */
void signals_suspend(void);

/* If `status` is 128 + a signal that came from the terminal, terminates by that signal, so that a shell
 * aborts its loop or script. */
void signals_reraise(int status);
