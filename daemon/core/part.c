#include "part.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "basic/clock.h"

/* The rate is measured over at least this long, and this many tasks. */
#define SAMPLE_USEC (20 * USEC_PER_SEC)
#define SAMPLE_TASKS 64

static int part_compare_ids(const Part *a, const Part *b) {
    return COMPARE(a->row.id, b->row.id);
}

static int compare_batches(const Part *a, const Part *b) {
    return strcmp(a->label, b->label) ?: COMPARE(a->owner->uid, b->owner->uid);
}

static int compare_labels(const Part *a, const Part *b) {
    return compare_batches(a, b) ?: part_compare_ids(a, b);
}

RB_GENERATE(PartIdTree, Part, by_id, part_compare_ids)
RB_GENERATE_INTERNAL(PartLabelTree, Part, by_label, compare_labels, __attribute__((unused)) static)

Part *part_new(Registry *registry, Account *owner, const PartIdentity *identity) {
    Part *part = malloc(sizeof(Part) + strlen(identity->label) + 1);
    if (!part)
        return NULL;
    *part = (Part){.registry = registry, .owner = owner, .reference_count = 1};
    part->label = memcpy(part + 1, identity->label, strlen(identity->label) + 1);
    snprintf(part->executor, sizeof(part->executor), "%s", identity->executor);
    return part;
}

Part *part_ref(Part *part) {
    part->reference_count++;
    return part;
}

Part *part_unref(Part *part) {
    if (part && --part->reference_count == 0)
        free(part);
    return NULL;
}

void part_notify_change(Part *part) {
    LISTENERS_EMIT(&part->registry->listeners, on_part_changed, part);
}

void part_set_row(Part *part, const PartRow *row) {
    if (part->is_deleted)
        return;
    bool is_new = part->row.id == 0;
    account_release(part->owner, QUOTA_ITEM_BYTES, part->row.stored_bytes);
    account_charge(part->owner, QUOTA_ITEM_BYTES, row->stored_bytes, NULL);
    part->row = *row;
    if (is_new) {
        account_charge(part->owner, QUOTA_PARTS, 1, NULL);
        RB_INSERT(PartIdTree, &part->registry->parts.by_id, part_ref(part));
        RB_INSERT(PartLabelTree, &part->registry->parts.by_label, part);
    }
    part_notify_change(part);
    registry_notify_results(part->registry);
}

void part_begin_retry(Part *part) {
    part->retry_last_id = part->registry->tasks.last_id;
}

void part_unregister(Part *part) {
    RB_REMOVE(PartIdTree, &part->registry->parts.by_id, part);
    RB_REMOVE(PartLabelTree, &part->registry->parts.by_label, part);
    account_release(part->owner, QUOTA_PARTS, 1);
    account_release(part->owner, QUOTA_ITEM_BYTES, part->row.stored_bytes);
    part->is_deleted = true;
    part->row = (PartRow){.id = part->row.id, .is_input_complete = true, .is_erased = true};
    part_notify_change(part);
    part_unref(part);
}

Part *part_lookup(Registry *registry, uint64_t id) {
    Part key;
    key.row.id = id;
    return RB_FIND(PartIdTree, &registry->parts.by_id, &key);
}

Part *batch_get_first_part(Registry *registry, uid_t owner, const char *label) {
    Account account = {.uid = owner};
    Part key = {.owner = &account, .label = (char *)label};
    Part *part = RB_NFIND(PartLabelTree, &registry->parts.by_label, &key);
    return part && compare_batches(part, &key) == 0 ? part : NULL;
}

Part *batch_get_next_part(Part *part) {
    Part *next = RB_NEXT(PartLabelTree, NULL, part);
    return next && compare_batches(part, next) == 0 ? next : NULL;
}

int batch_set_missing_error(const char *label, uint64_t part_id, Error *error) {
    if (part_id != 0)
        return error_set(error, ERROR_NO_SUCH_BATCH, "The batch '%.200s' has no part %" PRIu64 ".", label,
                         part_id);
    return error_set(error, ERROR_NO_SUCH_BATCH,
                     "There is no batch '%.200s'; `executorctl batches` shows them.", label);
}

int part_find(Registry *registry, uid_t owner, const char *label, uint64_t id, Part **ret, Error *error) {
    Part *part = part_lookup(registry, id);
    if (!part || part->owner->uid != owner || strcmp(part->label, label) != 0)
        return error_set(error, ERROR_NO_SUCH_BATCH, "The batch '%.200s' has no part %" PRIu64 ".", label,
                         id);
    *ret = part;
    return 0;
}

bool part_matches_filter(const Part *part, const TaskFilter *filter) {
    return !filter->by_ids && !filter->by_before_id && !filter->by_sequence &&
           !(filter->by_retried && filter->retried) &&
           ((filter->states ?: STATES_ALL) & (1U << part_row_get_pending_state(&part->row))) &&
           (!filter->by_part || filter->part_id == part->row.id) &&
           (!filter->by_owner || filter->owner == part->owner->uid) &&
           (!filter->label || strcmp(filter->label, part->label) == 0) &&
           (!filter->executor || strcmp(filter->executor, part->executor) == 0);
}

Part *batch_find_busy_part(Registry *registry, uid_t owner, const char *label, uint64_t part_id) {
    BATCH_FOREACH_PART(part, registry, owner, label)
    if (part_is_busy(part) && (part_id == 0 || part->row.id == part_id))
        return part;
    return NULL;
}

void part_adjust_writer_count(Part *part, int delta) {
    part->writer_count += (unsigned)delta;
    part_notify_change(part);
}

void part_add_task(Part *part) {
    /* The time during which it had no work does not count in the rate. */
    if (part->task_count++ == 0 && now_usec(CLOCK_MONOTONIC) - part->finished.time > SAMPLE_USEC) {
        part->finished = (RateSample){now_usec(CLOCK_MONOTONIC)};
        part->samples[0] = part->samples[1] = part->finished;
    }
    part_ref(part);
}

void part_remove_task(Part *part) {
    part->task_count--;
    part_notify_change(part);
    part_unref(part);
}

void part_count_finished(Part *part, uint64_t item_count) {
    RateSample *finished = &part->finished;
    *finished =
        (RateSample){now_usec(CLOCK_MONOTONIC), finished->item_count + item_count, finished->task_count + 1};
    if (finished->time - part->samples[1].time >= SAMPLE_USEC &&
        finished->task_count - part->samples[1].task_count >= SAMPLE_TASKS)
        part->samples[0] = TAKE(part->samples[1], *finished);
}

uint64_t part_get_items_per_hour(const Part *part) {
    uint64_t item_count = part->finished.item_count - part->samples[0].item_count;
    uint64_t usec = part->finished.time - part->samples[0].time;
    return usec == 0 ? 0 : (uint64_t)((double)item_count * USEC_PER_HOUR / (double)usec);
}
