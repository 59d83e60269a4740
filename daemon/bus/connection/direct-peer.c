#include "direct-peer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/timer.h"
#include "basic/io.h"
#include "deferred-calls.h"
#include "dispatcher.h"
#include "read-counter.h"
#include "user-lookup.h"

#define HANDSHAKE_TIMEOUT_USEC (30 * USEC_PER_SEC)

typedef struct DirectPeer {
    Peer peer;
    DirectPeers *registry;
    sd_event_source *io; /* NULL once the socket is no longer read */
    sd_event_source *handshake_timer;
    Dispatcher dispatcher;
    Waiter memory_retry;
    unsigned work_count;       /* messages and batched requests in this iteration of the event loop */
    bool has_pending_work;     /* the last step did not return 0 */
    bool has_received_message; /* the last step completed one */
    bool holds_quota;          /* one of QUOTA_CONNECTIONS */
    Backlog backlog;
    ReplyBatch replies;
} DirectPeer;

static DirectPeer *direct_peer_from(Peer *peer) {
    return CONTAINER_OF(peer, DirectPeer, peer);
}

static bool should_read(const DirectPeer *direct) {
    return direct->peer.identity.is_resolved && !backlog_is_full(&direct->backlog);
}

static void update_io_events(DirectPeer *direct) {
    if (waiter_is_waiting(&direct->memory_retry)) {
        sd_event_source_set_io_events(direct->io, 0);
        return;
    }

    /* A socket is normally writable, so EPOLLOUT also schedules on_io() for the next iteration. */
    sd_bus *bus = direct->peer.bus;
    bool needs_dispatch = direct->has_pending_work || direct->backlog.queued_count > 0 ||
                          sd_bus_is_open(bus) <= 0 || (sd_bus_get_events(bus) & POLLOUT);
    sd_event_source_set_io_events(direct->io,
                                  (should_read(direct) ? EPOLLIN : 0) | (needs_dispatch ? EPOLLOUT : 0));
}

static void update_state(Peer *peer) {
    DirectPeer *direct = direct_peer_from(peer);
    if (!direct->io)
        return;
    backlog_update(&direct->backlog);
    if (peer != direct->registry->current)
        update_io_events(direct);
}

/* Returns the peer's connection quota, or removes it from the `rejected` ring. */
static void release_connection(DirectPeer *direct) {
    if (TAKE(direct->holds_quota, false))
        account_release(direct->peer.account, QUOTA_CONNECTIONS, 1);
    for (size_t i = 0; i < REJECTED_PEERS_MAX; i++)
        if (direct->registry->rejected[i] == &direct->peer)
            direct->registry->rejected[i] = NULL;
}

static int admit_connection(DirectPeer *direct, Error *error) {
    if (fd_is_in_reserve(sd_bus_get_fd(direct->peer.bus)))
        return error_set(error, ERROR_LIMITS_EXCEEDED,
                         "The service has no descriptor left for another connection; try again later.");
    int r = account_charge(direct->peer.account, QUOTA_CONNECTIONS, 1, error);
    if (r >= 0) {
        release_connection(direct);
        direct->holds_quota = true;
    }
    return r;
}

static void reject_connection(DirectPeer *direct) {
    DirectPeers *registry = direct->registry;
    Peer *oldest = TAKE(registry->rejected[registry->rejected_count % REJECTED_PEERS_MAX], &direct->peer);
    registry->rejected_count++;
    if (oldest)
        peer_disconnect(oldest);
}

static int on_message(sd_bus_message *message, void *userdata, sd_bus_error *ret_error) {
    DirectPeer *direct = userdata;
    direct->has_received_message = true;
    backlog_set_partial_bytes(&direct->backlog, 0);
    read_counter_reset(sd_bus_get_fd(direct->peer.bus));
    if (direct->holds_quota || sd_bus_message_is_method_call(message, BROKER_NAME, "Hello") > 0)
        return 0;

    Error error;
    int r = admit_connection(direct, &error);
    return r < 0 ? method_make_result(r, &error, ret_error) : 0;
}

static void measure_partial_message(DirectPeer *direct) {
    int fd = sd_bus_get_fd(direct->peer.bus);
    backlog_set_partial_bytes(&direct->backlog, read_counter_get(fd));
    if (direct->backlog.partial_bytes == 0)
        return;
    _cleanup_close_ int lowest_free_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (lowest_free_fd < 0 || fd_is_in_reserve(lowest_free_fd))
        backlog_close_partial_senders(&direct->registry->backlogs);
}

static int process_message(DirectPeer *direct) {
    /* sd-bus would now close the socket, which could then not be removed from the epoll set. A runner that is
     * being started has a copy of it, and would keep it there, pointing to a freed source. */
    sd_bus *bus = direct->peer.bus;
    if (sd_bus_is_open(bus) <= 0 || direct->backlog.is_closed)
        return -ECONNRESET;

    bool was_ready = sd_bus_is_ready(bus) > 0;
    direct->has_received_message = false;
    direct->registry->current = &direct->peer;
    int r = dispatcher_step(&direct->dispatcher, bus);
    direct->registry->current = NULL;

    if (!was_ready)
        read_counter_reset(sd_bus_get_fd(bus));
    else if (r != 0 && !direct->has_received_message)
        measure_partial_message(direct);
    backlog_update(&direct->backlog);
    return r;
}

static void on_memory_retry(Waiter *waiter, const TaskOutcome *unused) {
    update_state(&CONTAINER_OF(waiter, DirectPeer, memory_retry)->peer);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    DirectPeer *direct = userdata;
    Peer *peer = &direct->peer;
    direct->work_count = 0;

    /* Until the identity is resolved no events are enabled, so this can only be EPOLLHUP. */
    int r = peer->identity.is_resolved ? process_message(direct) : -ECONNRESET;
    while (r > 0 && ++direct->work_count < MESSAGES_PER_ITERATION && should_read(direct))
        r = process_message(direct);

    direct->has_pending_work = r != 0;
    if (dispatcher_record_result(&direct->dispatcher, r)) {
        retry_timer_schedule(peer->manager->context.retry_timer, &direct->memory_retry, on_memory_retry);
    } else if (r < 0 || sd_bus_is_open(peer->bus) <= 0) {
        peer_disconnect(peer);
        return 0;
    }
    update_io_events(direct);
    query_queue_resume(&peer->queries);
    return 0;
}

/* busctl and other tools assume a broker, and call its Hello first. */
static int method_hello(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    if (sd_bus_message_is_method_call(call, BROKER_NAME, "Hello") <= 0)
        return 0;
    int r = sd_bus_reply_method_return(call, "s", ":1.1");
    return r < 0 ? r : 1;
}

/* sd-bus has a handshake timeout too, but checks it only when the client sends data. */
static int on_handshake_timeout(sd_event_source *source, uint64_t usec, void *peer) {
    if (sd_bus_is_ready(((Peer *)peer)->bus) <= 0)
        peer_disconnect(peer);
    return 0;
}

static int start_connection(DirectPeer *direct, int fd) {
    Peer *peer = &direct->peer;
    sd_id128_t id;
    int r = sd_bus_set_fd(peer->bus, fd, fd);
    if (r < 0) {
        close(fd);
        return r;
    }

    if (admit_connection(direct, &(Error){}) < 0)
        reject_connection(direct);

    r = sd_id128_randomize(&id);
    if (r >= 0)
        r = sd_bus_set_server(peer->bus, true, id);
    if (r >= 0)
        r = peer->context->set_up_connection(peer->bus);
    if (r >= 0)
        r = dispatcher_add_parent_object(peer->bus, "/org/freedesktop");
    if (r >= 0)
        r = sd_bus_add_object(peer->bus, NULL, BROKER_PATH, method_hello, NULL);
    if (r >= 0) /* the last filter to be added is the first to be called */
        r = sd_bus_add_filter(peer->bus, NULL, on_message, direct);
    if (r >= 0)
        r = sd_bus_start(peer->bus);
    if (r >= 0)
        r = sd_event_add_io(peer->manager->context.event, &direct->io, fd, 0, on_io, direct);
    if (r >= 0)
        r = timer_start(peer->manager->context.event, &direct->handshake_timer, HANDSHAKE_TIMEOUT_USEC,
                        on_handshake_timeout, peer);
    if (r >= 0)
        r = user_lookup_start(peer);
    return r < 0 || !peer->identity.is_resolved ? r : on_io(direct->io, fd, EPOLLIN, direct);
}

static int announce_cost(Peer *peer, MessageCost cost, Error *error) {
    return backlog_announce_cost(&direct_peer_from(peer)->backlog, cost, error);
}

static int send_message(Peer *peer, sd_bus_message *message) {
    reply_batch_flush(&direct_peer_from(peer)->replies);
    int r = sd_bus_send(peer->bus, message, NULL);
    update_state(peer);
    return r;
}

static bool is_congested(const Peer *peer) {
    return backlog_is_full(&((const DirectPeer *)peer)->backlog);
}

static void disconnect_peer(Peer *peer) {
    DirectPeer *direct = direct_peer_from(peer);
    direct->io = sd_event_source_disable_unref(direct->io);
    deferred_calls_clear(peer);
    waiter_remove(&direct->memory_retry);
    sd_bus_close(peer->bus);
    timer_stop(&direct->handshake_timer);
    dispatcher_clear(&direct->dispatcher);
    reply_batch_clear(&direct->replies);
    backlog_clear(&direct->backlog);
    release_connection(direct);
}

static const PeerTransport direct_transport = {
    .announce_cost = announce_cost,
    .send = send_message,
    .is_congested = is_congested,
    .disconnect = disconnect_peer,
    .on_identified = update_state,
};

/* Returns a watched peer, which holds the only reference to itself, or NULL if memory is exhausted. */
static Peer *create_peer(DirectPeers *registry, Account *account) {
    _cleanup_(peer_unrefp) Peer *peer =
        peer_new(registry->context, &direct_transport, sizeof(DirectPeer), account);
    if (!peer || sd_bus_new(&peer->bus) < 0)
        return NULL;

    DirectPeer *direct = direct_peer_from(peer);
    direct->registry = registry;
    backlog_init(&direct->backlog, peer, &registry->backlogs);
    reply_batch_init(&direct->replies, &direct->backlog);
    peer_mark_watched(peer, &registry->peers);
    return LIST_FIRST(&registry->peers);
}

void direct_peers_add(DirectPeers *registry, int fd, Account *account) {
    Peer *peer = create_peer(registry, account);
    if (!peer)
        close(fd);
    else if (start_connection(direct_peer_from(peer), fd) < 0)
        peer_disconnect(peer);
}

void direct_peers_stop_reading(DirectPeers *registry) {
    Peer *peer;
    LIST_FOREACH(peer, &registry->peers, link) {
        DirectPeer *direct = direct_peer_from(peer);
        if (!direct->io)
            continue;

        /* After SHUT_RD a client's send fails, so it knows that its call did not arrive. Reading must stop
         * before the end of file, or sd-bus would close the connection before the replies are sent. */
        int fd = sd_bus_get_fd(peer->bus), unread_bytes = 0;
        shutdown(fd, SHUT_RD);
        while (ioctl(fd, FIONREAD, &unread_bytes) == 0 && unread_bytes > 0 && process_message(direct) > 0)
            continue;
        direct->io = sd_event_source_disable_unref(direct->io);
    }
}

void direct_peer_count_requests(Peer *peer, unsigned request_count) {
    update_state(peer);
    direct_peer_from(peer)->work_count += request_count;
}

ReplyBatch *direct_peer_get_reply_batch(Peer *peer) {
    return &direct_peer_from(peer)->replies;
}

void direct_peer_abort(Peer *peer) {
    if (peer->transport == &direct_transport && direct_peer_from(peer)->io)
        shutdown(sd_bus_get_fd(peer->bus), SHUT_RDWR);
}
