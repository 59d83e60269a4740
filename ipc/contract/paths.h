/* Where the service keeps its files. Clients use the same rules to find its socket. */
#pragma once

#include <stdbool.h>

typedef enum Directory {
    DIRECTORY_CONFIG,  /* $XDG_CONFIG_HOME/executord or /etc/executord */
    DIRECTORY_STATE,   /* $XDG_STATE_HOME/executord or /var/lib/executord */
    DIRECTORY_RUNTIME, /* $XDG_RUNTIME_DIR/executord or /run/executord; for a user with none, STATE/run */
} Directory;

/* The direct socket is RUNTIME/socket. STATE/socket links to it, for a client whose environment names another
 * runtime directory than the daemon's did. */
#define SOCKET_FILE "socket"

/* A daemon holds an fcntl() lock on STATE/lock until it exits. */
#define LOCK_FILE "lock"

/* Returns 0, -ENOMEM, or -ENOENT if the user has no home. The caller frees *ret. */
int directory_get_path(Directory directory, bool system, char **ret);

/* $XDG_RUNTIME_DIR, or /run/user/UID where that is unset (as under cron); -ENOENT if there is neither. */
int get_user_runtime_path(char **ret);
