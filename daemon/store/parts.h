/* The rows of a batch's parts.
 *
 * Each item below `next_item` has exactly one of: a task that was not retried, or an outcome
 * (part-outcomes.h). The items from `next_item` on have neither, and share one state. A retry is a second
 * cursor, `retry_item`, over the former. So cancelling or retrying a part changes one row, however many items
 * it has. */
#pragma once

#include "db.h"
#include "task-spec.h"

/* True for a row of `tasks` or `part_outcomes`, joined to `parts`, that the retry has yet to reach. */
#define SQL_AWAITS_RETRY                                                                                     \
    "((retry_states >> state) & 1 AND first_item >= retry_item AND finish_sequence <= retry_sequence)"

/* The condition of the index by_item: the latest task of some items. */
#define SQL_IS_ITEM_TASK "part != 0 AND retried_as = 0"

typedef struct PartRow {
    uint64_t id;
    uint64_t key;
    uint32_t items_per_task;
    uint64_t item_count;
    uint64_t stored_bytes;
    uint64_t next_item;
    uint64_t next_sequence_number;
    TaskCause stop_cause;  /* unless CAUSE_NONE, the items from `next_item` on are cancelled */
    unsigned retry_states; /* 0 unless a retry is in progress */
    uint64_t retry_item;
    uint64_t due_time; /* on the history clock */
    uint64_t dependency_set_id;
    uint64_t create_time;
    bool is_input_complete, is_held, has_after_label, has_halt_group;
    bool is_erased; /* all its items succeeded, so its environment and input are erased */
} PartRow;

/* The strings are borrowed. */
typedef struct PartIdentity {
    uid_t owner;
    const char *label, *executor, *user;
} PartIdentity;

typedef struct PartDefinition {
    Buffer template, columns;
    TaskSpec spec;
} PartDefinition;

void part_definition_clear(PartDefinition *definition);

/* What a part waits for before it makes tasks that can run. */
typedef struct PartConditions {
    uint64_t delay_usec;
    const Buffer *after; /* as Submission.after */
    bool is_held;
} PartConditions;

static inline uint64_t part_row_get_pending_count(const PartRow *row) {
    return row->stop_cause ? 0 : row->item_count - row->next_item;
}

/* The state of an item that waits for its task. */
TaskState part_row_get_pending_state(const PartRow *row);

/* Both return 1, or 0 if there is no such part. The second leaves the spec empty unless `with_spec`. */
int store_read_part(Db *db, uint64_t id, PartRow *ret);
int store_read_part_definition(Db *db, uint64_t id, bool with_spec, PartDefinition *definition);

/* Visits the parts of a batch, or with a NULL `label` all parts, in the order of their ids. */
typedef int PartHandler(const PartRow *row, const PartIdentity *identity, void *userdata);
int store_visit_parts(Db *db, uid_t owner, const char *label, PartHandler *handler, void *userdata);

/* Returns 1 and sets *ret_id if the batch has a part with `key`; else 0. */
int store_find_part(Db *db, const PartIdentity *identity, uint64_t key, uint64_t *ret_id);

/* These return 1 or 0. */
int store_part_has_positive_priority(Db *db, uint64_t id);
int store_part_has_executor(Db *db, uint64_t id, const char *executor);

/* Of `row` it reads items_per_task, stored_bytes and next_sequence_number, and sets the id. */
int store_insert_part(Db *db, const PartIdentity *identity, const PartDefinition *definition, uint64_t key,
                      PartRow *row);

/* Adds to the part's conditions. The tasks in `after` must exist. */
int store_add_part_conditions(Db *db, uint64_t id, const PartConditions *conditions);
int store_clear_part_dependencies(Db *db, const PartRow *row);

/* Cancels the items that have no task, and ends a retry. With CAUSE_NONE it only ends the retry. */
int store_stop_part(Db *db, uint64_t id, TaskCause cause);
int store_set_part_held(Db *db, uint64_t id, bool is_held);

/* Starts a retry of the items in `states`. What `spec` gives replaces the options, as for a task's retry. */
int store_retry_part(Db *db, uint64_t id, unsigned states, const TaskSpec *spec, unsigned given_options);

/* Erases the environment and input, if the input is complete and every item has succeeded. */
int store_erase_part_if_succeeded(Db *db, uint64_t id);
int store_erase_part(Db *db, uint64_t id);
