#include "clean.h"

#include <errno.h>
#include <string.h>

#include "part-purge.h"
#include "purge.h"

typedef struct CleanRequest {
    StoreQuery query;
    PurgeRequest purge;
    Registry *registry;
    uint64_t *ret_count;
    Completion completion;
} CleanRequest;

static void clean_request_free(CleanRequest *request) {
    purge_request_clear(&request->purge);
    free(request);
}

DEFINE_CLEANUP(CleanRequest *, clean_request_free)

static int run_clean(StoreQuery *query, Db *db) {
    PurgeRequest *purge = &CONTAINER_OF(query, CleanRequest, query)->purge;
    int r = purge_run(purge, db, &query->error);
    return r < 0 || !purge->resets_counts ? r : part_purge_run(purge, db, &query->error);
}

/* The last failure that kept an ephemeral executor may have been deleted. A NULL `name` selects all
 * executors. */
static void trim_ephemeral_pools(Registry *registry, const char *name) {
    for (Pool *pool = name ? pool_lookup(registry, name) : RB_MIN(PoolTree, &registry->pools.by_name); pool;
         pool = name ? NULL : RB_NEXT(PoolTree, &registry->pools.by_name, pool))
        if (pool->listed && pool_is_ephemeral(pool))
            history_schedule_trim(pool->components.history);
}

static void on_cleaned(LoopEvent *event) {
    _cleanup_(clean_request_freep) CleanRequest *request = CONTAINER_OF(event, CleanRequest, query.event);
    part_purge_finish(&request->purge, request->registry);
    if (request->purge.deleted_count > 0 || request->purge.deleted_part_ids.size > 0)
        trim_ephemeral_pools(request->registry, request->purge.filter.executor);

    *request->ret_count = request->purge.deleted_count;
    completion_invoke(request->completion, &request->query.error);
}

static bool selects_whole_labels(const TaskFilter *filter) {
    return !filter->states && !filter->by_ids && !filter->by_retried && !filter->after_id &&
           !filter->by_before_id && !filter->by_sequence;
}

/* A client in `idle_waiters` reads the executor's counts next, so those must not be reset. */
static int list_awaited_executors(Registry *registry, Buffer *names) {
    Pool *pool;
    POOL_FOREACH(pool, registry) {
        if (!LIST_EMPTY(&pool->idle_waiters) && nulstr_append(names, pool->name, strlen(pool->name)) < 0)
            return -ENOMEM;
    }
    return 0;
}

int history_clean(HistoryService *service, TaskFilter *filter, uint64_t *ret_count, Completion completion,
                  Error *error) {
    Registry *registry = service->registry;
    _cleanup_(clean_request_freep) CleanRequest *request = malloc(sizeof(CleanRequest));
    if (!request)
        return error_no_memory(error);
    *request = (CleanRequest){
        .query = {.event.dispatch = on_cleaned, .run = run_clean},
        .purge.context = registry->context,
        .purge.retentions = &service->retentions,
        .purge.filter = TAKE(*filter, (TaskFilter){}),
        .purge.limits.age_usec = USEC_INFINITY,
        .registry = registry,
        .completion = completion,
    };
    request->ret_count = ret_count;
    request->purge.resets_counts = selects_whole_labels(&request->purge.filter);
    if (request->purge.resets_counts &&
        list_awaited_executors(registry, &request->purge.awaited_executors) < 0)
        return error_no_memory(error);

    int r = store_submit_query(registry->context->store, &request->query, error);
    if (r >= 0)
        TAKE_PTR(request);
    return r;
}
