#include "part-recovery.h"

#include <errno.h>
#include <stdio.h>

#include "base/timer.h"
#include "core/part.h"

/* For this long, an incomplete input does not count as abandoned: its client may be about to reconnect. */
#define RECONNECT_GRACE_USEC (3 * USEC_PER_SEC)

typedef struct PartRecovery {
    Manager *manager;
    Buffer incomplete_ids; /* of uint64_t */
    sd_event_source *timer;
} PartRecovery;

static void part_recovery_free(PartRecovery *recovery) {
    timer_stop(&recovery->timer);
    buffer_clear(&recovery->incomplete_ids);
    free(recovery);
}

DEFINE_CLEANUP(PartRecovery *, part_recovery_free)

static int restore_part(const PartRow *row, const PartIdentity *identity, void *userdata) {
    PartRecovery *recovery = userdata;
    Account *owner = accounts_get(&recovery->manager->accounts, identity->owner);
    _cleanup_(part_unrefp) Part *part =
        owner ? part_new(&recovery->manager->registry, owner, identity) : NULL;
    if (!part)
        return -ENOMEM;

    /* The tasks that it makes record the name, which no client may have looked up yet. */
    if (owner->groups.size == 0 && identity->user[0])
        snprintf(owner->name, sizeof(owner->name), "%s", identity->user);
    part_set_row(part, row);
    if (row->is_input_complete)
        return 0;
    part_adjust_writer_count(part, 1);
    return buffer_append(&recovery->incomplete_ids, &row->id, sizeof(row->id));
}

static int on_grace_expired(sd_event_source *source, uint64_t usec, void *userdata) {
    _cleanup_(part_recovery_freep) PartRecovery *recovery = userdata;
    const Buffer *ids = &recovery->incomplete_ids;
    for (size_t i = 0; i < ids->size / sizeof(uint64_t); i++) {
        Part *part = part_lookup(&recovery->manager->registry, ((const uint64_t *)ids->data)[i]);
        if (part)
            part_adjust_writer_count(part, -1);
    }
    return 0;
}

int parts_recover(Manager *manager, Db *db) {
    _cleanup_(part_recovery_freep) PartRecovery *recovery = calloc(1, sizeof(PartRecovery));
    if (!recovery)
        return -ENOMEM;
    recovery->manager = manager;
    int r = store_visit_parts(db, 0, NULL, restore_part, recovery);
    if (r < 0 || recovery->incomplete_ids.size == 0)
        return r;

    r = timer_start(manager->context.event, &recovery->timer, RECONNECT_GRACE_USEC, on_grace_expired,
                    recovery);
    if (r >= 0)
        TAKE_PTR(recovery);
    return r;
}
