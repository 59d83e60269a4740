/* Selects tasks: the filter, and its translation into SQL that uses the best index. */
#pragma once

#include <sys/types.h>

#include "contract/task-state.h"
#include "db.h"

/* All zeroes matches every task. Free it with task_filter_clear(). */
typedef struct TaskFilter {
    char *executor;
    bool orphans;    /* of executors that no longer exist */
    unsigned states; /* a bit for each */
    char *label;
    bool by_ids;
    Buffer ids; /* of uint64_t */
    bool by_retried, retried;
    bool by_owner;
    uid_t owner;
    bool by_part;
    uint64_t part_id; /* 0 for plain tasks */
    uint64_t after_id;
    bool by_before_id;
    uint64_t before_id;
    bool by_sequence;
    uint64_t finished_after;
    bool unreferenced; /* no waiting task depends on it, and it halts no unfinished one */

    uint32_t limit; /* 0: none */
    bool reverse;
    bool with_output;

    unsigned resumable_states; /* selects nothing; see TaskSummary */
} TaskFilter;

#define STATES_UNFINISHED ((1U << TASK_SUCCEEDED) - 1)
#define STATES_ALL ((1U << TASK_STATE_COUNT) - 1)
#define STATES_FINISHED (STATES_ALL & ~STATES_UNFINISHED)

void task_filter_clear(TaskFilter *filter);

/* Calls `handler` with the SQL expressions `columns` of each matching task. `suffix` is appended to the
 * statement. The tasks are in order only if `filter->limit` is set. */
int task_filter_select(Db *db, const char *columns, const TaskFilter *filter, const char *suffix,
                       DbRowHandler *handler, void *userdata);
