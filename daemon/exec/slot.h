/* What a pool thread owns for its lifetime: a runner for commands, and a warm worker. */
#pragma once

#include "runner-lease.h"
#include "worker.h"

typedef struct Slot {
    RunnerLease lease;
    Worker worker;
} Slot;

/* The executor's on_worker_start and on_worker_exit hooks. executor_worker_data() returns the Slot. */
void *slot_open(void *pool);
void slot_close(void *userdata, void *pool);
