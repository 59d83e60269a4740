#include "slot.h"

void *slot_open(void *pool) {
    static __thread Slot slot;
    worker_init(&slot.worker, pool);
    worker_prestart(&slot.worker);
    return &slot;
}

void slot_close(void *userdata, void *pool) {
    Slot *slot = userdata;
    runner_lease_mark_busy(&slot->lease);
    worker_close(&slot->worker);
    slot->lease.runner = runner_lease_release(((Pool *)pool)->context, slot->lease.runner);
}
