#include "runner-lease.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/pool-status.h"

typedef struct RecordDeletion {
    StoreChange change;
    RunnerDirectory *directory;
    uint64_t runner_id;
} RecordDeletion;

static void on_results_stored(LoopEvent *event) {
    _cleanup_free_ RecordDeletion *deletion = CONTAINER_OF(event, RecordDeletion, change.event);
    runner_directory_delete_record(deletion->directory, deletion->runner_id);
}

Runner *runner_lease_release(const Context *context, Runner *runner) {
    if (!runner)
        return NULL;
    uint64_t id = runner_get_id(runner);
    runner_free(runner);

    /* If this allocation fails, the next daemon deletes the record. */
    RecordDeletion *deletion = malloc(sizeof(RecordDeletion));
    if (deletion) {
        *deletion = (RecordDeletion){
            {.event.dispatch = on_results_stored, .retry_on_error = true}, context->runners, id};
        store_commit(context->store, &deletion->change);
    }
    return NULL;
}

/* Guards `idle_leases`, and every field of the leases in it. */
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, RunnerLease) idle_leases;

void runner_lease_mark_idle(RunnerLease *lease) {
    if (!lease->runner)
        return;
    pthread_mutex_lock(&idle_lock);
    lease->is_idle = true;
    LIST_INSERT_HEAD(&idle_leases, lease, link);
    pthread_mutex_unlock(&idle_lock);
}

static void mark_busy_locked(RunnerLease *lease) {
    if (TAKE(lease->is_idle, false))
        LIST_REMOVE(lease, link);
}

void runner_lease_mark_busy(RunnerLease *lease) {
    pthread_mutex_lock(&idle_lock);
    mark_busy_locked(lease);
    pthread_mutex_unlock(&idle_lock);
}

static Runner *take_idle_runner(void) {
    pthread_mutex_lock(&idle_lock);
    RunnerLease *lease = LIST_FIRST(&idle_leases);
    Runner *runner = lease ? TAKE_PTR(lease->runner) : NULL;
    if (lease)
        mark_busy_locked(lease);
    pthread_mutex_unlock(&idle_lock);
    return runner;
}

int runner_lease_acquire(Pool *pool, Runner **runner) {
    if (*runner && runner_is_usable(*runner))
        return 0;
    *runner = runner_lease_release(pool->context, *runner);

    int r = runner_spawn(pool->context->runners, runner);
    if (r < 0 && (*runner = take_idle_runner()))
        return 0;
    if (r < 0) {
        char message[ERROR_MESSAGE_MAX];
        snprintf(message, sizeof(message), "Cannot start executord-runner: %s.",
                 r == -ENOENT ? "the runtime directory has been deleted; restart the service"
                              : strerrordesc_np(-r));
        pool_set_start_error(pool, message);
    }
    return r;
}
