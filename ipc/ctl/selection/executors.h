/* Selects the executor that a verb operates on. All functions return a status. */
#pragma once

#include "executor-client.h"

typedef int ExecutorAction(ExecutorClient *client, const char *name, ExecutorCompletion completion);

/* The executor that `argument` (or NULL) or -e names, else "default". */
int select_executor(const char *argument, const char **ret);

/* The executor that `argument` (or NULL) or -e names; without either, all of them. */
int get_selected_executors(ExecutorClient *client, const char *argument, ExecutorReply **ret);

/* With --json, prints the current properties of the executor `name`. */
int report_executor(ExecutorClient *client, const char *name);

/* Applies `action` to the executor that arguments[0] or -e names, then calls report_executor(). */
int apply_executor_action(ExecutorClient *client, char **arguments, ExecutorAction *action);
