/* Opens and deletes the output of tasks. Short output is in the task's row, longer output in a file. */
#pragma once

#include "core/registry.h"

/* Returns a read-only descriptor. For an unfinished task it is the file that will receive the output. */
int output_open(Registry *registry, uint64_t id, int stream, Error *error);

/* After each attempt, copies output that went to the row into the file that followers have open. */
void output_subscribe(Listener *listener, Registry *registry);

/* Thread-safe. */
void output_delete(const Context *context, uint64_t id);
