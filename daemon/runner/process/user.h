/* Replaces the daemon's credentials and limits with a user's. Both return 0, or -1 with errno. */
#pragma once

#include "runner/protocol/credentials.h"

/* The daemon raises its own soft limit, but programs that use select() break above 1024. */
int lower_open_files_limit(void);

/* For a forked child of root's. It keeps no capability, unless the user is root. */
int switch_to_user(const RunnerCredentials *credentials);
