/* A change to the store, which the caller embeds in its own object.
 *
 * Changes commit in the order of their submission; all that are pending share one transaction and one flush.
 * So if a change has committed, so has every earlier change with `retry_on_error`. */
#pragma once

#include "base/loop-queue.h"
#include "basic/clock.h"
#include "db.h"

/* How long a change may wait after store_commit_deferred(). */
#define CHANGE_DEFERRAL_USEC (40 * USEC_PER_MSEC)

typedef struct StoreChange StoreChange;

struct StoreChange {
    LoopEvent event; /* dispatched on the loop thread, after the change has committed or was rejected */

    /* Called in a transaction on whichever thread commits, possibly more than once. A negative errno rolls
     * the transaction back; any other value becomes `result`. If NULL, the change only waits for earlier
     * ones. */
    int (*apply)(StoreChange *change, Db *db);
    int result;

    /* The change records something that has already happened: it is retried until it commits. */
    bool retry_on_error;

    /* A submission or a start. When the disk is full these are rejected, and the others use the reserve. */
    bool adds_work;

    /* The same thread is about to submit another change, so this one may be delayed to share its flush. */
    bool has_followup;

    bool is_synchronous; /* private to writer.c */
};

static inline StoreChange *store_change_from_event(LoopEvent *event) {
    return CONTAINER_OF(event, StoreChange, event);
}
