/* map --resume: the retries of tasks from `submit`. The service makes an item's task only when the executor
 * has capacity, but a plain retry is subject to the rejection policy. So a bounded queue gets them one at a
 * time. */
#include <errno.h>

#include "basic/clock.h"
#include "connection/reply.h"
#include "contract/settings.h"
#include "format/allocation.h"
#include "map.h"
#include "selection/batches.h"

/* Free capacity has no event. */
#define CAPACITY_CHECK_USEC (20 * USEC_PER_MSEC)

static int append_id(const ExecutorItemResult *item, void *ids) {
    check_oom(buffer_append(ids, &item->id, sizeof(item->id)));
    return 0;
}

static bool has_capacity(const ExecutorInfo *executor) {
    return executor->queue_size < executor->settings[SETTING_QUEUE_CAPACITY].number ||
           (!executor->paused &&
            executor->active_count < executor->settings[SETTING_MAXIMUM_POOL_SIZE].number);
}

int plain_retries_load(Map *map) {
    PlainRetries *retries = &map->resume.plain;
    if (retries->is_loaded)
        return 0;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_get_executor(map->client, map->executor, executor_blocking(&reply));
    if (r != 0)
        return r == -ENXIO ? 0 : r;
    if (reply->executors->settings[SETTING_QUEUE_CAPACITY].number >= UINT32_MAX)
        return 0;
    retries->ids.size = 0;
    r = batch_visit_part(map->client, map->task.label, NULL, EXECUTOR_TASKS_UNSUCCESSFUL, append_id,
                         &retries->ids);
    retries->is_loaded = r == 0;
    return r;
}

bool plain_retries_are_left(const Map *map) {
    return map->resume.plain.next_index < map->resume.plain.ids.size / sizeof(uint64_t);
}

static int retry_task(Map *map, uint64_t id, ExecutorTaskOptions options) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_get_executor(map->client, map->executor, executor_blocking(&reply));
    if (r != 0 || !has_capacity(reply->executors))
        return r ?: -EAGAIN;
    options.block_usec = 1;
    r = executor_client_retry_with(map->client, id, &options, executor_blocking(NULL));

    /* It has a retry already, for example after a lost reply. Otherwise the final counts show its failure. */
    return r == -EBUSY || r == -ESRCH ? 0 : r == -EREMOTE ? -EAGAIN : r;
}

int plain_retries_advance(Map *map, const ExecutorTaskOptions *options) {
    PlainRetries *retries = &map->resume.plain;
    uint64_t now = now_usec(CLOCK_MONOTONIC);
    if (!plain_retries_are_left(map) || now < retries->next_attempt_usec)
        return 0;
    int r = retry_task(map, ((const uint64_t *)retries->ids.data)[retries->next_index], *options);
    if (r == 0) {
        retries->next_index++;
        retries->blocked_since_usec = 0;
        results_expect_more(map);
    }
    if (r != -EAGAIN)
        return r;
    retries->next_attempt_usec = now + CAPACITY_CHECK_USEC;
    retries->blocked_since_usec = retries->blocked_since_usec ?: now;
    if (now - retries->blocked_since_usec >= map->task.block_usec) {
        report_block_timeout(map);
        resume_abort(map);
    }
    return 0;
}
