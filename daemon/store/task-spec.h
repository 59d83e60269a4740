/* The commands and options of a submission. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "basic/buffer.h"
#include "contract/task-state.h"

#define DEFAULT_UMASK 022

/* The options that are stored with a task; see task-columns.h. Strings are NULL unless given. */
typedef struct TaskSpec {
    bool has_environment, has_inherited_environment;
    Buffer environment;           /* NUL-terminated strings; overrides the executor's */
    Buffer inherited_environment; /* NUL-terminated strings; the executor's overrides it */
    Buffer attributes;            /* NUL-terminated strings; see contract/process-attributes.h */
    Buffer input;
    char *directory;
    char *label;
    char *after_label;
    char *unique_key;
    int32_t priority;
    uint32_t retries;
    uint64_t timeout_usec; /* 0: the executor's */
    mode_t umask;
    bool separate_stderr;
    bool has_exit_type; /* else the executor's */
    ExitType exit_type;
    InputMode input_mode;
    uint64_t output_limit; /* 0: the executor's */
    uint64_t halt_group;   /* 0: none */
} TaskSpec;

/* Bits for the options whose zero value is a valid choice, so that a retry can tell that they were given. */
typedef enum SubmissionOption {
    OPTION_PRIORITY = 1 << 0,
    OPTION_RETRIES = 1 << 1,
    OPTION_SEPARATE_STDERR = 1 << 2,
} SubmissionOption;

void task_spec_clear(TaskSpec *spec);

/* The bytes of the environments, attributes and input, which all tasks of one submission share. */
size_t task_spec_get_shared_bytes(const TaskSpec *spec);

/* Sets the variables of `overrides` in `environment`. Returns 0, or -ENOMEM with nothing changed. */
int environment_overlay(Buffer *environment, const Buffer *overrides);

/* Concatenated command lines. Append a command's NUL-terminated arguments to `arguments`, then call
 * commands_end_command(). */
typedef struct Commands {
    Buffer arguments;
    Buffer ends; /* of size_t */
} Commands;

int commands_end_command(Commands *commands);
size_t commands_get_count(const Commands *commands);
void commands_clear(Commands *commands);

/* The borrowed arguments of the command at `index`. */
Buffer commands_get(const Commands *commands, size_t index);

/* The bytes that the command at `index` occupies in the store. The shared bytes count for index 0. */
uint32_t task_spec_get_stored_bytes(const TaskSpec *spec, const Commands *commands, size_t index);
