/* Wires the layers together and runs the event loop: start-up, signals, stop and restart. */
#pragma once

#include <stdbool.h>

/* Returns the exit status. Threads may still be running, so the caller must exit. */
int service_run(bool system);
