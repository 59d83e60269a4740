/* The counts of a batch. They are derived from one snapshot of its parts, its tasks and the counts of its
 * deleted tasks, so they always add up, and no task pays for them. The cost is one row for each of the
 * batch's tasks that the store still has. */
#pragma once

#include "contract/names.h"
#include "parts.h"

typedef struct ItemCounts {
    uint64_t by_state[TASK_STATE_COUNT];
    uint64_t pending_count; /* unfinished, without a task */
    uint64_t deleted_count; /* finished, and the task is deleted */
} ItemCounts;

typedef struct PartSummary {
    PartRow row;
    char executor[NAME_BYTES_MAX + 1];
    PartDefinition definition; /* without the spec */
    ItemCounts counts;
} PartSummary;

typedef struct BatchSummary {
    uid_t owner;
    char *label, *user; /* `user` may be NULL */
    ItemCounts counts;
    Buffer parts; /* of PartSummary, by id */
    bool is_input_complete;
    uint64_t start_time, first_attempt_time, finish_time; /* 0 if unknown */
    uint64_t finish_sequence;                             /* of the store */
    uint64_t last_unfinished_id;
    size_t text_bytes; /* of the label and the definitions */
} BatchSummary;

void batch_summary_clear(BatchSummary *summary);

static inline size_t batch_summary_get_part_count(const BatchSummary *summary) {
    return summary->parts.size / sizeof(PartSummary);
}

static inline PartSummary *batch_summary_get_part(const BatchSummary *summary, size_t index) {
    return (PartSummary *)summary->parts.data + index;
}

/* The sum over the bits of `states`. */
uint64_t item_counts_sum(const ItemCounts *counts, unsigned states);

/* For a store with several users: keeps the next two functions from scanning other users' tasks. The index
 * slows the insertion of a labelled task by a third, so it is not part of the format. */
int store_index_labels_by_owner(Db *db);

/* Returns 1 or 0, after a few index lookups. */
int store_batch_exists(Db *db, uid_t owner, const char *label);

/* Returns 1 if a part or plain task that has not succeeded has a priority above 0; else 0. */
int store_batch_has_positive_priority(Db *db, uid_t owner, const char *label);

/* Fills in the zeroed `summary`. Returns 1, or 0 if there is no such batch. Not within a transaction. */
int store_summarize_batch(Db *db, uid_t owner, const char *label, BatchSummary *summary);

/* Appends the BatchSummary of each batch of *owner, or with NULL of all users, oldest first. If they exceed
 * the size of a reply, the oldest are left out. */
int store_summarize_batches(Db *db, const uid_t *owner, Buffer *summaries);

/* An upper bound on the bytes of the summary in a message. */
size_t batch_summary_estimate_bytes(const BatchSummary *summary);
