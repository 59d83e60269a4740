#include "flow-control.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/timer.h"
#include "deferred-calls.h"
#include "delivery.h"
#include "wire/wire.h"

#define SMALL_MESSAGE_BYTES 256
#define URGENT_POLL_BYTES (1U << 20)
#define IDLE_POLL_INTERVAL_USEC (20 * USEC_PER_MSEC)
#define POLL_INTERVAL_MIN_USEC USEC_PER_MSEC
#define POLL_INTERVAL_MAX_USEC (250 * USEC_PER_MSEC)
#define STARVATION_TIMEOUT_USEC (3 * USEC_PER_SEC)

typedef struct FlowLimits {
    MessageCost window;   /* for each peer */
    MessageCost capacity; /* for all peers */
} FlowLimits;

/* The system bus stops reading from a sender at 127 MiB or 64 descriptors, and the session bus at 1 GB. The
 * margin is for small replies and broadcasts. */
static const FlowLimits system_limits = {{4U << 20, 4}, {96U << 20, 60}};
static const FlowLimits session_limits = {{48U << 20, 16}, {896U << 20, 1024}};

typedef struct OutgoingMessage {
    STAILQ_ENTRY(OutgoingMessage) link;
    sd_bus_message *message;
    MessageCost cost;
    bool may_reject;
} OutgoingMessage;

static const FlowLimits *get_limits(const FlowControl *flow) {
    return flow->peer->manager->context.system ? &system_limits : &session_limits;
}

static bool is_within_share(const FlowControl *flow, MessageCost additional) {
    MessageCost own = flow->peer->account->unread, total = *flow->total_unread,
                capacity = get_limits(flow)->capacity;
    return own.bytes + total.bytes + 2 * additional.bytes <= capacity.bytes &&
           (additional.fds == 0 || own.fds + total.fds + 2 * additional.fds <= capacity.fds);
}

/* A peer with little unread always gets small messages, whatever the other peers have unread. */
static bool has_capacity(const FlowControl *flow, MessageCost additional) {
    MessageCost unread = flow->unread, window = get_limits(flow)->window;
    return (message_cost_is_small(unread) && message_cost_is_small(additional)) ||
           (unread.bytes < window.bytes && unread.fds < window.fds && is_within_share(flow, additional));
}

bool flow_control_is_congested(const FlowControl *flow) {
    return !STAILQ_EMPTY(&flow->outbox) || !has_capacity(flow, (MessageCost){});
}

static void replace_summand(MessageCost *sum, MessageCost before, MessageCost after) {
    sum->bytes += after.bytes - before.bytes;
    sum->fds += after.fds - before.fds;
}

static void update_unread(FlowControl *flow, MessageCost before, MessageCost after) {
    replace_summand(&flow->unread, before, after);
    replace_summand(&flow->peer->account->unread, before, after);
    replace_summand(flow->total_unread, before, after);
}

static int set_capacity_error(const FlowControl *flow, Error *error) {
    return error_set(
        error, ERROR_LIMITS_EXCEEDED,
        "The bus has no capacity for this reply: it holds %zu bytes and %zu descriptors that clients "
        "have not read. Try again when they have, or use the direct socket.",
        flow->total_unread->bytes, flow->total_unread->fds);
}

static int reject_reply(FlowControl *flow, sd_bus_message *reply, const Error *error) {
    uint64_t cookie = 0;
    int r = sd_bus_message_get_reply_cookie(reply, &cookie);
    return r < 0 ? r
                 : delivery_send_error(flow->peer->bus, flow->peer->name, cookie,
                                       error_get_bus_name(error->kind), error->message);
}

static int send_immediately(FlowControl *flow, sd_bus_message *message, MessageCost cost) {
    int r = sd_bus_send(flow->peer->bus, message, NULL);
    if (r >= 0)
        update_unread(flow, (MessageCost){}, cost);
    if (r >= 0 && cost.fds > 0)
        delivery_watch_reply(flow->peer->bus, flow->peer->name, message);
    return r;
}

static void remove_first_message(FlowControl *flow) {
    OutgoingMessage *first = STAILQ_FIRST(&flow->outbox);
    STAILQ_REMOVE_HEAD(&flow->outbox, link);
    account_release(flow->peer->account, QUOTA_OUTBOX, first->cost.bytes + MESSAGE_OVERHEAD_BYTES);
    account_release(flow->peer->account, QUOTA_DESCRIPTORS, first->cost.fds);
    sd_bus_message_unref(first->message);
    free(first);
}

/* The timeout runs only while the peer's own `unread` is small, so that it is waiting for other peers. */
static bool has_starved(FlowControl *flow) {
    uint64_t now = now_usec(CLOCK_MONOTONIC);
    flow->starved_since_usec = message_cost_is_small(flow->unread) ? flow->starved_since_usec ?: now : 0;
    return flow->starved_since_usec && now - flow->starved_since_usec >= STARVATION_TIMEOUT_USEC;
}

static void flush_outbox(FlowControl *flow) {
    for (const OutgoingMessage *first; (first = STAILQ_FIRST(&flow->outbox)); remove_first_message(flow)) {
        Error error;
        int r = -EAGAIN;
        if (has_capacity(flow, first->cost)) {
            r = send_immediately(flow, first->message, first->cost);
        } else if (has_starved(flow) && first->may_reject) {
            set_capacity_error(flow, &error);
            r = reject_reply(flow, first->message, &error);
        }
        if (r < 0)
            return;
    }
    flow->starved_since_usec = 0;
}

static int read_statistic(sd_bus_message *reply, const char *name, const char *signature, void *userdata,
                          Error *error) {
    MessageCost *remaining = userdata;
    size_t *field = strcmp(name, "OutgoingBytes") == 0 ? &remaining->bytes
                    : strcmp(name, "OutgoingFDs") == 0 ? &remaining->fds
                                                       : NULL;
    if (!field)
        return sd_bus_message_skip(reply, signature);
    uint32_t value = 0;
    int r = sd_bus_message_read_basic(reply, 'u', &value);
    *field = value;
    return r;
}

static bool needs_poll(const FlowControl *flow) {
    return !message_cost_is_small(flow->unread) || !STAILQ_EMPTY(&flow->outbox);
}

static void schedule_poll(FlowControl *flow);

/* dbus-broker does not report these statistics, and needs no flow control: it disconnects a client that has
 * too much unread. */
static int on_poll_reply(sd_bus_message *reply, void *userdata, sd_bus_error *ret_error) {
    FlowControl *flow = userdata;
    MessageCost remaining =
        sd_bus_message_get_errno(reply) == ETIMEDOUT ? flow->unread_at_poll : (MessageCost){};
    if (!sd_bus_message_get_error(reply))
        wire_read_dictionary(reply, read_statistic, &remaining, &(Error){});

    /* Anything above `unread_at_poll` was sent by other services. */
    remaining = (MessageCost){MIN(remaining.bytes, flow->unread_at_poll.bytes),
                              MIN(remaining.fds, flow->unread_at_poll.fds)};
    bool has_read = remaining.bytes < flow->unread_at_poll.bytes || remaining.fds < flow->unread_at_poll.fds;
    update_unread(flow, flow->unread_at_poll, remaining);

    flow->poll_slot = sd_bus_slot_unref(flow->poll_slot);
    flush_outbox(flow);
    flow->poll_interval_usec =
        has_read || !needs_poll(flow)
            ? 0
            : MIN(2 * flow->poll_interval_usec + POLL_INTERVAL_MIN_USEC, POLL_INTERVAL_MAX_USEC);
    schedule_poll(flow);
    deferred_calls_resume(flow->peer);
    query_queue_resume(&flow->peer->queries);
    return 0;
}

static void on_memory_retry(Waiter *waiter, const TaskOutcome *unused) {
    schedule_poll(CONTAINER_OF(waiter, FlowControl, memory_retry));
}

/* Polls from a timer, so that GetConnectionStats is sent after every message that `unread` includes. */
static int on_poll_timeout(sd_event_source *source, uint64_t usec, void *userdata) {
    FlowControl *flow = userdata;
    timer_stop(&flow->poll_timer);
    flow->unread_at_poll = flow->unread;
    if (sd_bus_call_method_async(flow->peer->bus, &flow->poll_slot, BROKER_NAME, BROKER_PATH,
                                 BROKER_NAME ".Debug.Stats", "GetConnectionStats", on_poll_reply, flow, "s",
                                 flow->peer->name) < 0)
        retry_timer_schedule(flow->peer->manager->context.retry_timer, &flow->memory_retry, on_memory_retry);
    return 0;
}

/* A poll costs as much as a call, so unless it is urgent it is delayed to cover many replies. */
static void schedule_poll(FlowControl *flow) {
    Manager *manager = flow->peer->manager;
    if (flow->poll_slot || !needs_poll(flow))
        return;
    bool is_urgent =
        flow->unread.bytes >= URGENT_POLL_BYTES || flow->unread.fds > 0 || flow_control_is_congested(flow);
    if (flow->poll_timer && (flow->is_poll_urgent || !is_urgent))
        return;

    flow->is_poll_urgent = is_urgent;
    timer_stop(&flow->poll_timer);
    uint64_t usec =
        is_urgent ? flow->poll_interval_usec : MAX(flow->poll_interval_usec, IDLE_POLL_INTERVAL_USEC);
    if (timer_start(manager->context.event, &flow->poll_timer, usec, on_poll_timeout, flow) < 0)
        retry_timer_schedule(manager->context.retry_timer, &flow->memory_retry, on_memory_retry);
}

/* An unwatched peer is freed after each call, so it cannot accumulate `unread`. */
static bool is_controlled(const FlowControl *flow) {
    return flow->peer->is_watched && !flow->peer->is_disconnected && flow->peer->account;
}

int flow_control_count_bytes(FlowControl *flow, size_t bytes, Error *error) {
    MessageCost cost = {bytes};
    if (!is_controlled(flow))
        return 0;
    if (error && !is_within_share(flow, cost))
        return set_capacity_error(flow, error);
    update_unread(flow, (MessageCost){}, cost);
    schedule_poll(flow);
    return 0;
}

static int enqueue_message(FlowControl *flow, OutgoingMessage outgoing) {
    size_t bytes = outgoing.cost.bytes + MESSAGE_OVERHEAD_BYTES;
    bool is_signal = sd_bus_message_is_signal(outgoing.message, NULL, NULL) > 0;
    Error error;
    if ((outgoing.may_reject || is_signal) &&
        account_check(flow->peer->account, QUOTA_OUTBOX, bytes, &error) < 0)
        return is_signal ? -ENOBUFS : reject_reply(flow, outgoing.message, &error);

    OutgoingMessage *entry = malloc(sizeof(OutgoingMessage));
    if (!entry)
        return -ENOMEM;
    *entry = outgoing;
    sd_bus_message_ref(entry->message);
    STAILQ_INSERT_TAIL(&flow->outbox, entry, link);
    account_charge(flow->peer->account, QUOTA_OUTBOX, bytes, NULL);
    account_charge(flow->peer->account, QUOTA_DESCRIPTORS, entry->cost.fds, NULL);
    return 0;
}

void flow_control_announce_cost(FlowControl *flow, MessageCost cost, bool may_reject) {
    if (!message_cost_is_small(cost))
        peer_watch(flow->peer);
    flow->next_cost = cost;
    flow->may_reject_next = may_reject && !message_cost_is_small(cost);
}

int flow_control_send(FlowControl *flow, sd_bus_message *message) {
    MessageCost cost = TAKE(flow->next_cost, (MessageCost){});
    bool may_reject = TAKE(flow->may_reject_next, false);
    if (!is_controlled(flow))
        return sd_bus_send(flow->peer->bus, message, NULL);

    cost.bytes += SMALL_MESSAGE_BYTES;
    int r = STAILQ_EMPTY(&flow->outbox) && has_capacity(flow, cost)
                ? send_immediately(flow, message, cost)
                : enqueue_message(
                      flow, (OutgoingMessage){.message = message, .cost = cost, .may_reject = may_reject});
    schedule_poll(flow);
    return r;
}

void flow_control_init(FlowControl *flow, Peer *peer, MessageCost *total_unread) {
    *flow = (FlowControl){.peer = peer, .total_unread = total_unread};
    STAILQ_INIT(&flow->outbox);
}

void flow_control_clear(FlowControl *flow) {
    waiter_remove(&flow->memory_retry);
    flow->poll_slot = sd_bus_slot_unref(flow->poll_slot);
    timer_stop(&flow->poll_timer);
    while (!STAILQ_EMPTY(&flow->outbox))
        remove_first_message(flow);
    if (flow->peer->account)
        update_unread(flow, flow->unread, (MessageCost){});
}
