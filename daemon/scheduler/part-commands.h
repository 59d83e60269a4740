/* Divides a part's next items into chunks, and expands the template for each. It reads a bounded number of
 * rows, on the loop thread. */
#pragma once

#include "core/part.h"
#include "store/task-insert.h"

typedef struct PartCommands {
    Buffer ranges; /* of ItemRange, one for each command */
    bool is_retry;
    uint64_t retry_cursor; /* of a retry: the item after those that were examined */
    bool is_retry_finished;

    /* If `count` is not 0 there are no commands: these items have none, for the reason in `error`. */
    ItemRange invalid_range;
    Error error;
} PartCommands;

/* Appends up to `task_count` commands to `commands`, and fills in the zeroed `ret`. There are none if a chunk
 * has to wait for more items. Returns 0 or a negative errno. */
int part_commands_build(const Part *part, const PartDefinition *definition, size_t task_count,
                        Commands *commands, PartCommands *ret);
