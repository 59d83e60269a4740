/* A private daemon in a new directory under $TMPDIR. Any error exits the program. */
#pragma once

#include "executor-client.h"

extern ExecutorClient *client;

void check_result(int r);

/* Starts the daemon, and returns once `client` is connected to it. */
void service_start(void);
void service_crash(void);

double service_get_cpu_seconds(void);
double service_get_resident_bytes(void);
