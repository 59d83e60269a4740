/* A copy of a submitted command and its options. The reply that orders caller-runs arrives after the
 * submitting function has returned, when its arguments may be freed. */
#pragma once

#include "basic/buffer.h"
#include "contract/process-attributes.h"
#include "contract/task-state.h"
#include "executor-client.h"

typedef struct LocalCommand {
    Buffer argv, environment, inherited_environment; /* nulstrs */
    Buffer input;
    char *executor_path, *directory;
    int exit_type; /* negative for the executor's */
    InputMode input_mode;
    ExecutorTaskOptions options; /* its data pointers are dangling: only compare them with NULL */
    size_t descriptor_count;
    ExtraDescriptor descriptors[]; /* copies, or -1: of 0 to 2, and then of the inherited ones */
} LocalCommand;

/* Returns 0 or a negative errno. The caller frees *ret. */
int local_command_new(const char *executor_path, char *const *argv, const ExecutorTaskOptions *options,
                      LocalCommand **ret);
LocalCommand *local_command_free(LocalCommand *command);

/* Calls options.on_admitted: the service has stored the command as the task `id`. */
void local_command_notify_admitted(const LocalCommand *command, uint64_t id);

/* False if the command has an option that only the service implements. */
bool local_command_can_run(const LocalCommand *command);
