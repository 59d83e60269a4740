/* The benchmark's interface to a client library. Any error exits the program. */
#pragma once

#include <stddef.h>

void backend_connect(const char *address);

/* Makes `count` calls to the echo workers, with up to `in_flight` at a time, and checks each reply. */
void backend_call(const char *request, size_t size, size_t count, size_t in_flight);
