/* The caller-runs policy: runs a rejected command as a child of this process. */
#pragma once

#include "connection.h"
#include "local-command.h"
#include "request.h"

/* Blocks until the last attempt of `command` has ended, and overwrites request->reply with its result. */
void caller_runs_execute(const LocalCommand *command, Connection *connection, Request *request);
