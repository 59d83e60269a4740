/* A part of a batch: a command template with a list of items. Its items are only in the store, so it has a
 * constant size. A batch itself is no object: it is the parts and tasks with one owner and label.
 * Loop thread only. */
#pragma once

#include "chunk-size.h"
#include "pool.h"
#include "store/parts.h"
#include "store/task-filter.h"
#include "users/account.h"

/* Written by scheduler/feeder.c. */
typedef struct PartFeeder {
    Pool *pool; /* a reference, with a reservation, while items are waiting for tasks */
    LIST_ENTRY(Part) link;
    LoopEvent event;
    bool is_scheduled;
    bool has_round;           /* tasks are being committed */
    bool has_checked_success; /* since the part last had work */
    TaskCause failure_cause;  /* with which the part must stop */
    sd_event_source *timer;   /* after a failed round */
    Waiter timer_retry;
    ChunkSizer sizer;
    Waiters waiters; /* woken whenever it has made all the tasks that it can */
} PartFeeder;

typedef struct RateSample {
    uint64_t time; /* on CLOCK_MONOTONIC */
    uint64_t item_count, task_count;
} RateSample;

struct Part {
    RB_ENTRY(Part) by_id, by_label;
    Registry *registry;
    Account *owner;
    char *label;
    char executor[NAME_BYTES_MAX + 1];
    unsigned reference_count;
    bool is_deleted;

    PartRow row;            /* as committed */
    unsigned change_count;  /* of uncommitted PartChanges, during which it makes no tasks */
    uint64_t retry_last_id; /* the last task id at the time of its latest retry */
    size_t task_count;      /* unfinished ones */
    unsigned writer_count;
    unsigned connected_writer_count; /* of those; written by bus/objects/batch-claims.c */
    unsigned suspension_count; /* unless 0, it makes no tasks; written by operations/part-suspension.c */

    RateSample finished, samples[2]; /* the older sample is first */
    PartFeeder feeder;
    Waiters idle_waiters; /* woken when part_is_busy() is false */
};

RB_PROTOTYPE(PartIdTree, Part, by_id, part_compare_ids)

#define PART_FOREACH(part, registry) RB_FOREACH(part, PartIdTree, &(registry)->parts.by_id)

/* In the order of their ids. */
#define BATCH_FOREACH_PART(part, registry, owner, label)                                                     \
    for (Part * (part) = batch_get_first_part(registry, owner, label); part;                                 \
         (part) = batch_get_next_part(part))
Part *batch_get_first_part(Registry *registry, uid_t owner, const char *label);
Part *batch_get_next_part(Part *part);

/* Returns an unregistered part with one reference, or NULL if out of memory. */
Part *part_new(Registry *registry, Account *owner, const PartIdentity *identity);
Part *part_ref(Part *part);
Part *part_unref(Part *part);
DEFINE_CLEANUP(Part *, part_unref)

/* Takes a committed row, and emits on_part_changed. The first call registers the part. */
void part_set_row(Part *part, const PartRow *row);
void part_notify_change(Part *part);

/* From now on, the failure of an earlier task does not stop the part. */
void part_begin_retry(Part *part);

/* For a part whose row has been deleted. */
void part_unregister(Part *part);

Part *part_lookup(Registry *registry, uint64_t id);

/* NoSuchBatch unless the batch has that part. */
int part_find(Registry *registry, uid_t owner, const char *label, uint64_t id, Part **ret, Error *error);
int batch_set_missing_error(const char *label, uint64_t part_id, Error *error);

/* Whether `filter` selects all the unfinished tasks of the part, also those that it has yet to make. */
bool part_matches_filter(const Part *part, const TaskFilter *filter);

static inline bool part_has_pending_items(const Part *part) {
    return part_row_get_pending_count(&part->row) > 0 || part->row.retry_states != 0;
}

/* Whether it has unfinished items, or a client is going to append some. */
static inline bool part_is_busy(const Part *part) {
    return part_has_pending_items(part) || part->task_count > 0 ||
           (!part->row.is_input_complete && part->writer_count > 0);
}

/* Returns a busy part of the batch, or NULL. Unless `part_id` is 0, only that part counts. */
Part *batch_find_busy_part(Registry *registry, uid_t owner, const char *label, uint64_t part_id);

void part_adjust_writer_count(Part *part, int delta);

/* For task.c: an unfinished task holds a reference. */
void part_add_task(Part *part);
void part_remove_task(Part *part);

/* Adds a task that has run to the rate. The second returns 0 if that is not known. */
void part_count_finished(Part *part, uint64_t item_count);
uint64_t part_get_items_per_hour(const Part *part);
