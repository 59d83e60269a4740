#include "status-line.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#include "base/timer.h"
#include "core/pool-status.h"

#define STATUS_DELAY_USEC (200 * USEC_PER_MSEC)

void status_line_send(const StatusLine *line) {
    Manager *manager = line->manager;
    uint64_t running_count = 0, queued_count = 0, waiting_count = 0;
    Pool *pool;
    POOL_FOREACH(pool, &manager->registry) {
        const PoolStatus *status = &pool->components.monitor->emitted;
        running_count += status->active_count;
        queued_count += status->queue_size;
        waiting_count += status->waiting_count;
    }

    /* Any user can read a system unit's status, and `config_errors` may quote a secret. */
    const char *error = manager->storage.error[0] ? manager->storage.error
                        : !manager->config_errors ? ""
                        : manager->context.system ? "a configuration file has an error; see the journal"
                                                  : manager->config_errors[0];
    size_t pool_count = manager->registry.pools.count;
    sd_notifyf(false,
               "STATUS=%" PRIu64 " running, %" PRIu64 " queued, %" PRIu64 " waiting in %zu executor%s%s%s",
               running_count, queued_count, waiting_count, pool_count, pool_count == 1 ? "" : "s",
               error[0] ? "; " : "", error);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *line) {
    status_line_send(line);
    return 0;
}

static void schedule_send(Listener *listener) {
    StatusLine *line = CONTAINER_OF(listener, StatusLine, listener);
    if (!timer_is_running(line->timer))
        timer_start(line->manager->context.event, &line->timer, STATUS_DELAY_USEC, on_timer, line);
}

static void on_pool_listed(Listener *listener, Pool *pool, bool listed) {
    schedule_send(listener);
}

static void on_status_changed(Listener *listener, Pool *pool, const PoolStatus *before,
                              const PoolStatus *after) {
    schedule_send(listener);
}

void status_line_subscribe(StatusLine *line, Manager *manager) {
    *line = (StatusLine){.manager = manager};
    line->listener = (Listener){
        .on_pool_listed = on_pool_listed,
        .on_status_changed = on_status_changed,
        .on_health_changed = schedule_send,
    };
    registry_subscribe(&manager->registry, &line->listener);
}
