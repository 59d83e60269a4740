#include "deferred-calls.h"

#include "read-counter.h"

#define USER_DEFERRED_CALLS_MAX 4096
#define SYSTEM_DEFERRED_CALLS_MAX 256

/* The minimum charge for a call. It also bounds the descriptors that deferred calls can hold. */
#define DEFERRED_CALL_BYTES (64U << 10)

typedef struct DeferredCall {
    STAILQ_ENTRY(DeferredCall) link;
    sd_bus_message *call;
    Account *account; /* NULL if the broker had not yet reported the sender's uid */
    MessageCost cost;
    bool is_queued; /* in the connection's read queue */
    CallCheck check;
} DeferredCall;

static int charge_account(Account *account, MessageCost cost, Error *error) {
    int r = account_check(account, QUOTA_DESCRIPTORS, cost.fds, error);
    if (r >= 0)
        r = account_charge(account, QUOTA_MEMORY, cost.bytes, error);
    return r < 0 ? r : account_charge(account, QUOTA_DESCRIPTORS, cost.fds, NULL);
}

static int defer_call(Peer *peer, sd_bus_message *call, size_t fd_count, Error *error) {
    _cleanup_free_ DeferredCall *deferred = malloc(sizeof(DeferredCall));
    if (!deferred)
        return error_no_memory(error);

    MessageCost cost = {DEFERRED_CALL_BYTES + read_counter_get(sd_bus_get_fd(peer->bus)), fd_count};
    int r = peer->account ? charge_account(peer->account, cost, error) : 0;
    if (r < 0)
        return r;

    DeferredCall *entry = TAKE_PTR(deferred);
    *entry = (DeferredCall){.call = sd_bus_message_ref(call), .account = peer->account, .cost = cost};
    STAILQ_INSERT_TAIL(&peer->deferred.calls, entry, link);
    peer->deferred.count++;
    return 1;
}

static void remove_first_call(Peer *peer) {
    DeferredCall *deferred = STAILQ_FIRST(&peer->deferred.calls);
    STAILQ_REMOVE_HEAD(&peer->deferred.calls, link);
    peer->deferred.count--;
    if (deferred->check.query)
        deferred->check.cancel(peer, &deferred->check);
    if (deferred->account) {
        account_release(deferred->account, QUOTA_MEMORY, deferred->cost.bytes);
        account_release(deferred->account, QUOTA_DESCRIPTORS, deferred->cost.fds);
    }
    sd_bus_message_unref(deferred->call);
    free(deferred);
}

static bool is_first_call(const Peer *peer, const sd_bus_message *call) {
    const DeferredCall *first = STAILQ_FIRST(&peer->deferred.calls);
    return first && first->call == call;
}

static bool is_unidentified(const Peer *peer) {
    return peer->manager->context.system && !peer->identity.is_resolved;
}

static bool must_defer_call(const Peer *peer, sd_bus_message *call) {
    return is_unidentified(peer) ||
           (peer->name && peer_is_congested(peer) && sd_bus_message_get_expect_reply(call) > 0);
}

int deferred_calls_admit(Peer *peer, sd_bus_message *call, size_t fd_count, Error *error) {
    if (is_first_call(peer, call)) {
        STAILQ_FIRST(&peer->deferred.calls)->is_queued = false;
        return must_defer_call(peer, call);
    }
    if (peer->deferred.count == 0 && !must_defer_call(peer, call))
        return 0;

    size_t limit = peer->manager->context.system ? SYSTEM_DEFERRED_CALLS_MAX : USER_DEFERRED_CALLS_MAX;
    if (peer->deferred.count >= limit)
        return error_set(
            error, ERROR_LIMITS_EXCEEDED,
            "%zu calls of this connection are waiting to be authorized, or for it to read its replies.",
            limit);
    int r = peer_watch(peer);
    return r < 0 ? r : defer_call(peer, call, fd_count, error);
}

int deferred_calls_hold(Peer *peer, sd_bus_message *call, size_t fd_count, CallCheck **ret, Error *error) {
    int r = peer->deferred.count > 0 ? 0 : defer_call(peer, call, fd_count, error);
    if (r >= 0)
        *ret = deferred_calls_get_first_check(peer);
    return r;
}

CallCheck *deferred_calls_get_first_check(Peer *peer) {
    return &STAILQ_FIRST(&peer->deferred.calls)->check;
}

void deferred_calls_release(Peer *peer, sd_bus_message *call) {
    if (!is_first_call(peer, call))
        return;
    remove_first_call(peer);
    deferred_calls_resume(peer);
}

void deferred_calls_resume(Peer *peer) {
    for (DeferredCall *first; (first = STAILQ_FIRST(&peer->deferred.calls)); remove_first_call(peer)) {
        if (first->is_queued || first->check.query || must_defer_call(peer, first->call))
            return;
        first->is_queued = sd_bus_enqueue_for_read(peer->bus, first->call) >= 0;
        if (first->is_queued)
            return;
    }
}

void deferred_calls_clear(Peer *peer) {
    /* A broker peer whose user lookup failed is still connected, and waits for its replies. */
    for (const DeferredCall *first; (first = STAILQ_FIRST(&peer->deferred.calls)); remove_first_call(peer))
        if (peer->name && is_unidentified(peer))
            sd_bus_reply_method_errorf(first->call, SD_BUS_ERROR_LIMITS_EXCEEDED,
                                       "The service cannot look up another caller now; try again later.");
}
