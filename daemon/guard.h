/* executord --guard: ends the running tasks on `systemctl stop`, whether or not a daemon is running.
 *
 * systemd runs nothing to stop a unit that has crashed or failed, but it does stop the units that are PartOf=
 * it. It also restarts them with it, and RestartKillSignal= tells the two apart. */
#pragma once

#include <stdbool.h>

/* Waits for SIGTERM or SIGUSR2, and returns the exit status. */
int guard_run(bool system);
