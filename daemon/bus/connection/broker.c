#include "broker.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/timer.h"
#include "contract/names.h"

#define RECONNECT_MIN_USEC (100 * USEC_PER_MSEC)
#define RECONNECT_MAX_USEC (5 * USEC_PER_SEC)

static void schedule_reconnect(Broker *broker) {
    timer_restart(broker->timer, broker->reconnect_usec);
    broker->reconnect_usec = MIN(2 * broker->reconnect_usec, RECONNECT_MAX_USEC);
}

static void handle_disconnect(Broker *broker) {
    log_warning("Lost the connection to the bus; the direct socket still works.");
    broker->io = sd_event_source_disable_unref(broker->io);
    dispatcher_clear(&broker->dispatcher);
    broker->bus = sd_bus_close_unref(broker->bus);
    broker_peers_detach(&broker->peers);
    schedule_reconnect(broker);
}

static void process_messages(Broker *broker, unsigned step_limit) {
    int r = 1;
    for (unsigned i = 0; r > 0 && i < step_limit; i++)
        r = dispatcher_step(&broker->dispatcher, broker->bus);

    bool should_retry = dispatcher_record_result(&broker->dispatcher, r);
    if ((r < 0 && !should_retry) || sd_bus_is_open(broker->bus) <= 0)
        handle_disconnect(broker);
    else if (r < 0)
        timer_restart(broker->timer, EXHAUSTION_RETRY_USEC);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *broker) {
    process_messages(broker, MESSAGES_PER_ITERATION);
    return 0;
}

static int on_prepare(sd_event_source *source, void *userdata) {
    Broker *broker = userdata;
    if (broker->dispatcher.failure_count > 0) {
        sd_event_source_set_io_events(source, 0);
        return 0;
    }

    uint64_t deadline = 0, timer_deadline = 0;
    if (!broker->dispatcher.unanswered_call)
        sd_bus_get_timeout(broker->bus, &deadline);
    sd_event_source_get_time(broker->timer, &timer_deadline);
    if (deadline != timer_deadline) /* setting it moves a pending timer behind the other pending sources */
        sd_event_source_set_time(broker->timer, deadline);
    sd_event_source_set_enabled(broker->timer, SD_EVENT_ONESHOT);
    sd_event_source_set_io_events(source, (uint32_t)MAX(sd_bus_get_events(broker->bus), 0));
    return 0;
}

static int open_bus(Broker *broker, sd_bus **ret) {
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    int r = broker->context->manager->context.system ? sd_bus_open_system(&bus) : sd_bus_open_user(&bus);
    if (r >= 0)
        r = broker->context->set_up_connection(bus);
    if (r >= 0)
        *ret = TAKE_PTR(bus);
    return r;
}

/* The loop watches a duplicate of the socket, since sd-bus closes its own without notification. */
static int attach_bus(Broker *broker, sd_bus *bus) {
    _cleanup_close_ int fd = fcntl(sd_bus_get_fd(bus), F_DUPFD_CLOEXEC, 3);
    _cleanup_(sd_event_source_disable_unrefp) sd_event_source *io = NULL;
    int r = fd < 0
                ? -errno
                : sd_event_add_io(broker->context->manager->context.event, &io, fd, EPOLLIN, on_io, broker);
    if (r >= 0)
        r = sd_event_source_set_prepare(io, on_prepare);
    if (r < 0)
        return r;

    sd_event_source_set_io_fd_own(io, true);
    TAKE_FD(fd);
    broker->io = TAKE_PTR(io);
    broker->bus = sd_bus_ref(bus);
    broker_peers_attach(&broker->peers, bus);
    broker->reconnect_usec = broker->reconnect_usec ?: RECONNECT_MIN_USEC;
    return 0;
}

static int on_request_name_reply(sd_bus_message *reply, void *userdata, sd_bus_error *ret_error) {
    Broker *broker = userdata;
    if (sd_bus_message_get_error(reply)) {
        sd_bus_close(broker->bus); /* leads to schedule_reconnect(), with a longer delay */
        return 0;
    }
    log_info("Connected to the bus again.");
    broker->reconnect_usec = RECONNECT_MIN_USEC;
    return 0;
}

static void try_reconnect(Broker *broker) {
    _cleanup_(sd_bus_unrefp) sd_bus *bus = NULL;
    int r = open_bus(broker, &bus);
    if (r >= 0)
        r = sd_bus_request_name_async(bus, NULL, SERVICE_NAME, SD_BUS_NAME_QUEUE, on_request_name_reply,
                                      broker);
    if (r >= 0)
        r = attach_bus(broker, bus);
    if (r >= 0)
        return;
    sd_bus_close(bus);
    schedule_reconnect(broker);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata) {
    Broker *broker = userdata;
    if (broker->bus)
        process_messages(broker, MESSAGES_PER_ITERATION);
    else if (broker->reconnect_usec > 0)
        try_reconnect(broker);
    return 0;
}

int broker_connect(Broker *broker, PeerContext *context, Error *error) {
    *broker = (Broker){.context = context, .peers.context = context};
    const char *bus_type = broker->context->manager->context.system ? "system" : "session";
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    int r = timer_start(broker->context->manager->context.event, &broker->timer, 0, on_timer, broker);
    if (r >= 0)
        r = open_bus(broker, &bus);
    if (r >= 0)
        r = sd_bus_request_name(bus, SERVICE_NAME, 0);
    if (r >= 0)
        r = attach_bus(broker, bus);

    if (r == -EEXIST)
        return error_set(error, ERROR_BUSY,
                         "Another executord is already running as " SERVICE_NAME
                         " on the %s bus; use that one, or "
                         "stop it first.",
                         bus_type);

    /* If the daemon continued, every call on the bus would wait for an activation that never completes. */
    if (r == -EACCES && broker->context->manager->context.system)
        return error_set(error, ERROR_ACCESS_DENIED,
                         "The system bus does not let executord own " SERVICE_NAME "; install " SERVICE_NAME
                         ".conf and run `systemctl reload dbus`.");
    if (r < 0)
        log_info("No %s bus (%s); serving the direct socket alone.", bus_type, strerror(-r));
    else
        bus = sd_bus_unref(bus);
    return 0;
}

void broker_release_name(Broker *broker) {
    /* The reply to ReleaseName arrives after every call that the broker had forwarded. */
    if (broker->bus && sd_bus_release_name(broker->bus, SERVICE_NAME) >= 0)
        process_messages(broker, UINT_MAX);
}
