/* Prevents a daemon that executorctl starts from inheriting the caller's process attributes. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Returns the daemon's environment: the variables for its directories, its bus and its diagnostics. The
 * caller frees it with strv_free(). */
char **daemon_make_environment(void);

/* Between fork() and exec: resets the soft limits, nice value, affinity, scheduling policy, I/O priority, OOM
 * score and umask to the kernel's defaults, as far as this process may. */
void daemon_reset_attributes(void);

/* Irreversible restrictions, such as a lowered hard limit, in which the daemon and this process differ. */
typedef struct Restrictions {
    const char *daemon_only; /* the name of a restriction that only the daemon has, or NULL */
    bool has_caller_only;
} Restrictions;

/* Reports no restrictions unless executorctl started the daemon `pid`. */
Restrictions daemon_compare_restrictions(pid_t pid);
