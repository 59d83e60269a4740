/* Applies an operation to the selected tasks, for cancel, clean, kill, retry and promote. A function that
 * returns int returns a status. */
#pragma once

#include "basic/buffer.h"
#include "executor-client.h"
#include "format/json.h"
#include "selection/tasks.h"

/* An operation that the service applies to a whole filter in one call. */
typedef struct FilterOperation {
    int (*apply)(ExecutorClient *client, const ExecutorTaskFilter *filter, ExecutorCompletion completion);
    uint64_t count;
} FilterOperation;

/* Applies `operation`, then calls report_count(). */
int apply_filter_operation(ExecutorClient *client, const Selection *selection, FilterOperation operation,
                           const char *past_tense_verb);

/* An operation that needs one call per task. The calls of a page are pipelined, and share store flushes. */
typedef struct TaskOperation {
    int (*apply)(ExecutorClient *client, uint64_t id, ExecutorCompletion completion);
    bool is_selected_by_id; /* if false, a task that changed state after listing is not an error */
    bool is_aborted;
    uint64_t count, error_count;
    int status;
    JsonStream new_ids;
    Buffer deferred_ids; /* of uint64_t: retries that failed with -EBUSY */
} TaskOperation;

int apply_task_operation(ExecutorClient *client, const Selection *selection, TaskOperation *operation);

/* Counts one reply, and prints its error or new id. `userdata` is the TaskOperation. */
void on_task_operation_reply(const ExecutorReply *reply, void *userdata);

/* Prints `error_count` if not every error was printed. */
void print_error_count(const TaskOperation *operation);

/* Parses a selection that must not be empty, with `states` as the default for --state. */
int select_tasks(ExecutorClient *client, char **arguments, unsigned states, Selection *selection);

/* Prints a line such as "Cancelled 3 tasks.", unless `selection` has ids and `count` covers them all. */
void report_count(const Selection *selection, const char *past_tense_verb, uint64_t count);
