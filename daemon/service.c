#include "service.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "base/spinner.h"
#include "bus/objects/bus-service.h"
#include "core/task.h"
#include "exec/start-marks.h"
#include "history/output.h"
#include "operations/event-log.h"
#include "operations/manager.h"
#include "operations/metrics.h"
#include "operations/recovery.h"
#include "operations/reload.h"
#include "operations/run-state.h"
#include "operations/status-line.h"
#include "scheduler/admission.h"
#include "scheduler/feeder.h"

#define STOP_MARGIN_USEC (30 * USEC_PER_SEC)

typedef struct Service {
    Manager manager;
    StatusLine status_line;
    Listener admission_listener, output_listener, metrics_listener, log_listener, reload_listener;
    Listener start_marks_listener, feeder_listener;
    bool is_exiting;
    Waiter drain_waiter;
} Service;

static void on_synced(void *userdata, const Error *error) {
    Service *service = userdata;
    if (error)
        log_warning("Exiting with results that could not be stored; the runners' records keep them.");
    sd_event_exit(service->manager.context.event, EXIT_SUCCESS);
}

static void exit_when_synced(Service *service) {
    Error error;
    if (storage_sync(service->manager.context.store, (Completion){on_synced, service}, &error) < 0)
        on_synced(service, &error);
}

static void on_all_drained(Waiter *waiter, const TaskOutcome *unused) {
    exit_when_synced(CONTAINER_OF(waiter, Service, drain_waiter));
}

static int on_stop(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    Service *service = userdata;
    Manager *manager = &service->manager;
    if (TAKE(service->is_exiting, true))
        return 0;
    log_info("Stopping: ending the running tasks, and keeping the rest.");
    pools_mark_stopping(&manager->registry);

    uint64_t grace_usec_max = 0;
    Pool *pool, *next;
    POOL_FOREACH_SAFE(pool, &manager->registry, next) {
        uint64_t grace_usec = SETTING_OF(pool->effective, KILL_GRACE).number;
        grace_usec_max = grace_usec > grace_usec_max ? grace_usec : grace_usec_max;
        pool_halt(pool);
    }
    sd_notifyf(false, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRIu64, usec_add(grace_usec_max, STOP_MARGIN_USEC));

    service->drain_waiter.wake = on_all_drained;
    if (manager->registry.pools.open_count > 0)
        waiter_add(&manager->registry.pools.drain_waiters, &service->drain_waiter);
    else
        exit_when_synced(service);
    return 0;
}

static int on_restart(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    Service *service = userdata;
    if (TAKE(service->is_exiting, true))
        return 0;
    log_info("Exiting; the next daemon adopts the running commands.");
    bus_service_stop_listening();
    exit_when_synced(service);
    return 0;
}

static int on_reload(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    manager_reload(&((Service *)userdata)->manager, &(Error){});
    return 0;
}

static const struct {
    int number;
    sd_event_signal_handler_t handler;
} signals[] = {{SIGTERM, on_stop}, {SIGINT, on_stop}, {SIGUSR2, on_restart}, {SIGHUP, on_reload}};

/* Called before any thread is created, so that all threads inherit the mask. */
static void prepare_signals(void) {
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < ELEMENTSOF(signals); i++)
        sigaddset(&blocked, signals[i].number);
    sigprocmask(SIG_SETMASK, &blocked, NULL);

    /* Failed writes must return an error, and exited runners must remain waitable. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}

/* manager_init() has subscribed the history. The bus layer subscribes last, after recovery. */
static void subscribe_listeners(Service *service) {
    Registry *registry = &service->manager.registry;
    admissions_subscribe(&service->admission_listener, registry);
    start_marks_subscribe(&service->start_marks_listener, registry);
    feeders_subscribe(&service->feeder_listener, registry);
    output_subscribe(&service->output_listener, registry);
    metrics_subscribe(&service->metrics_listener, registry);
    event_log_subscribe(&service->log_listener, registry);
    reload_subscribe(&service->reload_listener, registry);
    status_line_subscribe(&service->status_line, &service->manager);
}

static int start_service(Service *service, bool system, Error *error) {
    Manager *manager = &service->manager;
    int r = manager_init(manager, system, error);
    subscribe_listeners(service);
    if (r >= 0)
        r = manager_open(manager, error);
    if (r >= 0)
        r = bus_service_start(manager, error);
    if (r >= 0)
        r = manager_recover(manager, error);
    if (r < 0)
        return r;
    bus_service_subscribe(manager);

    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(signals); i++)
        r = sd_event_add_signal(manager->context.event, NULL, signals[i].number, signals[i].handler, service);
    if (r >= 0)
        r = sd_event_set_watchdog(manager->context.event, true);
    return r < 0 ? error_set(error, ERROR_FAILED, "Cannot set up the event loop: %s.", strerror(-r)) : 0;
}

static int handle_ready_event(void *event) {
    return sd_event_run(event, 0);
}

static int run_loop(Manager *manager) {
    Spinner spinner = {};
    int r = 0;
    while (r >= 0 && sd_event_get_state(manager->context.event) != SD_EVENT_FINISHED) {
        r = tasks_take_call_hint(&manager->registry)
                ? spinner_run(&spinner, handle_ready_event, manager->context.event)
                : 0;
        if (r == 0)
            r = sd_event_run(manager->context.event, USEC_INFINITY);
    }
    return r;
}

int service_run(bool system) {
    static Service service;
    umask(0077);
    prepare_signals();

    Error error = {};
    if (start_service(&service, system, &error) < 0) {
        log_error("%s", error.message);
        sd_notifyf(false, "STATUS=%s", error.message);
        return EXIT_FAILURE;
    }
    status_line_send(&service.status_line);
    sd_notify(false, "READY=1");

    int r = run_loop(&service.manager);
    if (r < 0)
        log_error("The event loop failed: %s.", strerror(-r));
    store_close(service.manager.context.store);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
