/* Formats executors for display. */
#pragma once

#include "executor-client.h"
#include "terminal.h"

/* Returns `run_state`, or "PAUSED" for a RUNNING executor that is paused. */
const char *executor_get_state_text(const ExecutorInfo *executor);
Colour executor_get_colour(const ExecutorInfo *executor);

void print_executor_table(const ExecutorInfo *executors, size_t count);
