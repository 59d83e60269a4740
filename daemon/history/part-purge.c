#include "part-purge.h"

#include <string.h>
#include <sys/param.h>

#include "basic/clock.h"
#include "core/part.h"
#include "store/history-clock.h"
#include "store/part-delete.h"

/* Of the parts that succeeded and have no task left, one purge keeps this many, whatever their age. */
#define SUCCEEDED_PARTS_MAX 10000
#define PARTS_PER_STEP 256

typedef struct PartPurge {
    StoreChange change;
    PurgeRequest *request;
    uint64_t cutoff;
    size_t succeeded_count;
    Buffer ids; /* of uint64_t: the candidates */
    size_t first, step;
    bool is_deleted[PARTS_PER_STEP];
} PartPurge;

static bool is_awaited(const PurgeRequest *request, const char *executor) {
    for (const char *name = NULL; (name = nulstr_next(&request->awaited_executors, name));)
        if (strcmp(name, executor) == 0)
            return true;
    return false;
}

static bool is_retained(const PartPurge *purge, const PartIdentity *identity) {
    return retention_index_covers(purge->request->retentions, identity->executor, identity->label,
                                  identity->owner);
}

static bool is_obsolete(const PartPurge *purge, const PartStatus *part, bool is_surplus) {
    if (part->has_pending_items || is_retained(purge, &part->identity))
        return false;
    if (purge->request->resets_counts)
        return !part->has_tasks && !is_awaited(purge->request, part->identity.executor);
    return !part->has_tasks_anywhere &&
           (part->change_time < purge->cutoff || (is_surplus && part->is_erased));
}

static int select_part(const PartStatus *part, void *userdata) {
    PartPurge *purge = userdata;
    PurgeRequest *request = purge->request;
    purge->succeeded_count += part->is_erased && !part->has_tasks_anywhere;
    if (is_obsolete(purge, part, purge->succeeded_count > SUCCEEDED_PARTS_MAX))
        return buffer_append(&purge->ids, &part->id, sizeof(part->id));

    request->has_parts_in_use |= part->is_resumable || is_retained(purge, &part->identity);
    if (part->change_time >= purge->cutoff)
        request->remaining.oldest_count_time = MIN(request->remaining.oldest_count_time, part->change_time);
    return 0;
}

typedef struct Recheck {
    const PartPurge *purge;
    bool is_obsolete;
} Recheck;

static int recheck_part(const PartStatus *part, void *userdata) {
    Recheck *recheck = userdata;
    recheck->is_obsolete = is_obsolete(recheck->purge, part, true);
    return 0;
}

/* A client may have appended to a candidate, or retried it. */
static int apply_deletion(StoreChange *change, Db *db) {
    PartPurge *purge = CONTAINER_OF(change, PartPurge, change);
    const uint64_t *ids = (const uint64_t *)purge->ids.data + purge->first;
    int r = 0;
    for (size_t i = 0; r >= 0 && i < purge->step; i++) {
        Recheck recheck = {purge};
        r = store_visit_part_statuses(db, NULL, ids[i], recheck_part, &recheck);
        purge->is_deleted[i] = recheck.is_obsolete;
        if (r >= 0 && recheck.is_obsolete)
            r = store_delete_part(db, ids[i]);
    }
    return r;
}

static int apply_reclaim(StoreChange *change, Db *db) {
    return store_reclaim_deleted_parts(db);
}

static int delete_selected(PartPurge *purge, Error *error) {
    Store *store = purge->request->context->store;
    const uint64_t *ids = (const uint64_t *)purge->ids.data;
    Buffer *deleted_ids = &purge->request->deleted_part_ids;
    int r = buffer_reserve(deleted_ids, purge->ids.size);
    for (size_t count = purge->ids.size / sizeof(*ids); r >= 0 && purge->first < count;
         purge->first += purge->step) {
        purge->step = MIN(count - purge->first, PARTS_PER_STEP);
        if (store_commit_and_wait(store, &purge->change) < 0)
            return store_get_write_error(store, error);
        for (size_t i = 0; i < purge->step; i++)
            if (purge->is_deleted[i])
                buffer_append(deleted_ids, &ids[purge->first + i],
                              sizeof(*ids)); /* the capacity is reserved */
    }
    return r;
}

int part_purge_run(PurgeRequest *request, Db *db, Error *error) {
    Store *store = request->context->store;
    PartPurge purge = {
        .change.apply = apply_deletion,
        .request = request,
        .cutoff = usec_sub(history_clock_now(), request->limits.age_usec),
    };
    int r = store_visit_part_statuses(db, &request->filter, 0, select_part, &purge);
    if (r >= 0)
        r = delete_selected(&purge, error);
    buffer_clear(&purge.ids);

    for (r = r < 0 ? r : store_has_deleted_parts(db); r > 0;) {
        r = store_commit_and_wait(store, &(StoreChange){.apply = apply_reclaim});
        if (r < 0)
            return store_get_write_error(store, error);
    }
    return r;
}

void part_purge_finish(const PurgeRequest *request, Registry *registry) {
    for (size_t i = 0; i < request->deleted_part_ids.size / sizeof(uint64_t); i++) {
        Part *part = part_lookup(registry, ((const uint64_t *)request->deleted_part_ids.data)[i]);
        if (part)
            part_unregister(part);
    }
}
