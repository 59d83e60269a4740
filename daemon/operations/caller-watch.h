/* Cancels an adopted Run when its caller exits. A restart closes the caller's connection, so the new daemon
 * watches the process instead. */
#pragma once

#include "core/task.h"

/* Cancels `task` when process `pid` exits, or now if it has. Returns 0 or a negative errno. */
int caller_watch_start(Task *task, pid_t pid);
