#include "pool-factory.h"

#include "core/pool-status.h"
#include "exec/slot-numbers.h"
#include "exec/start-marks.h"
#include "exec/worker.h"
#include "metrics.h"
#include "run-state.h"
#include "scheduler/admission.h"
#include "scheduler/reservations.h"
#include "scheduler/task-queue.h"
#include "scheduler/wait-group.h"
#include "settings-update.h"
#include "worker-check.h"

typedef struct PoolAllocation {
    Pool pool;
    PoolMonitor monitor;
    History history;
    AttemptList attempts;
    SlotNumbers slot_numbers;
    StartMarks start_marks;
    WorkerStarts worker_starts;
    WorkerSet workers;
    TaskQueue queue;
    WaitGroupList wait_groups;
    Reservations reservations;
    AdmissionQueue admissions;
    Metrics metrics;
    WorkerCheckQueue worker_checks;
    PoolTermination termination;
    SettingsUpdateQueue settings_updates;
} PoolAllocation;

static void on_pool_destroy(Pool *pool) {
    PoolAllocation *allocation = CONTAINER_OF(pool, PoolAllocation, pool);
    pool_monitor_clear(&allocation->monitor);
    start_marks_clear(&allocation->start_marks);
    pool_config_clear(&pool->config);
    free(allocation);
}

int pool_factory_create(Manager *manager, const char *name, bool is_created, Pool **ret, Error *error) {
    int r = pool_check_new_name(&manager->registry, name, error);
    if (r < 0)
        return r;
    PoolAllocation *allocation = malloc(sizeof(PoolAllocation));
    if (!allocation)
        return error_no_memory(error);

    Pool *pool = &allocation->pool;
    pool_init(pool, &manager->registry, name, on_pool_destroy);
    pool_config_init(&pool->config, &manager->config, pool->name, is_created);
    pool_monitor_init(&allocation->monitor, pool);
    history_init(&allocation->history, &manager->history, pool);
    attempt_list_init(&allocation->attempts, pool);
    slot_numbers_init(&allocation->slot_numbers, pool);
    start_marks_init(&allocation->start_marks, pool);
    worker_starts_init(&allocation->worker_starts, pool);
    worker_set_init(&allocation->workers, pool);
    task_queue_init(&allocation->queue, pool);
    wait_group_list_init(&allocation->wait_groups, pool);
    reservations_init(&allocation->reservations, pool);
    admission_queue_init(&allocation->admissions, pool, &manager->dependencies);
    metrics_init(&allocation->metrics, pool);
    worker_check_queue_init(&allocation->worker_checks, pool);
    pool_termination_init(&allocation->termination, pool);
    settings_update_queue_init(&allocation->settings_updates, pool);
    *ret = pool;
    return 0;
}
