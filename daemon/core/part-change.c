#include "part-change.h"

#include <errno.h>

static int apply_change(StoreChange *store_change, Db *db) {
    PartChange *change = CONTAINER_OF(store_change, PartChange, change);
    uint64_t id = change->row.id;
    int r = store_read_part(db, id, &change->row);
    if (r > 0)
        r = change->apply(change, db);
    return r < 0 ? r : store_read_part(db, id, &change->row);
}

static void on_change_stored(LoopEvent *event) {
    PartChange *change = CONTAINER_OF(event, PartChange, change.event);
    _cleanup_(part_unrefp) Part *part = change->part;
    part->change_count--;
    if (change->change.result > 0)
        part_set_row(part, &change->row);
    else
        part_notify_change(part);
    change->on_stored(change);
}

void part_change_commit(PartChange *change, Part *part, bool retry_on_error) {
    change->part = part_ref(part);
    change->row.id = part->row.id;
    change->change = (StoreChange){
        .event.dispatch = on_change_stored, .apply = apply_change, .retry_on_error = retry_on_error};
    part->change_count++;
    store_commit(part->registry->context->store, &change->change);
}

typedef struct PartUpdate {
    PartChange change;
    PartUpdater *updater;
    uint64_t argument;
} PartUpdate;

static int apply_update(PartChange *change, Db *db) {
    const PartUpdate *update = CONTAINER_OF(change, PartUpdate, change);
    return update->updater(db, &change->row, update->argument);
}

static void on_update_stored(PartChange *change) {
    free(CONTAINER_OF(change, PartUpdate, change));
}

int part_update(Part *part, PartUpdater *updater, uint64_t argument) {
    PartUpdate *update = malloc(sizeof(PartUpdate));
    if (!update)
        return -ENOMEM;
    *update = (PartUpdate){{apply_update, on_update_stored}, updater, argument};
    part_change_commit(&update->change, part, true);
    return 0;
}

static int apply_stop(Db *db, const PartRow *row, uint64_t cause) {
    return store_stop_part(db, row->id, (TaskCause)cause);
}

int part_stop(Part *part, TaskCause cause) {
    return part_update(part, apply_stop, cause);
}

static bool may_make_tasks(const Part *part) {
    return part_has_pending_items(part) || part->change_count > 0 ||
           (!part->row.is_input_complete && !part->row.stop_cause);
}

int parts_find_stoppable(Registry *registry, const TaskFilter *filter, Buffer *ids) {
    Part *part;
    PART_FOREACH(part, registry) {
        if (may_make_tasks(part) && part_matches_filter(part, filter) &&
            buffer_append(ids, &part->row.id, sizeof(part->row.id)) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int apply_held(Db *db, const PartRow *row, uint64_t is_held) {
    return store_set_part_held(db, row->id, is_held);
}

int parts_set_held(Registry *registry, const TaskFilter *filter, bool is_held) {
    int part_count = 0;
    Part *part;
    PART_FOREACH(part, registry) {
        if (!(may_make_tasks(part) || part->row.is_held) || !part_matches_filter(part, filter))
            continue;
        const Pool *pool = pool_lookup(registry, part->executor);
        if (is_held && pool && pool->run_state != STORED_RUNNING)
            continue; /* the executor would never terminate */
        if (part_update(part, apply_held, is_held) < 0)
            return -ENOMEM;
        part_count++;
    }
    return part_count;
}
