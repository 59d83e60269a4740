#include "subscriptions.h"

#include <errno.h>

#include "bus/access/visibility.h"
#include "bus/connection/direct-peer.h"
#include "contract/names.h"

typedef struct Subscription {
    LIST_ENTRY(Subscription) link;
    Peer *peer; /* borrowed: it is watched, so it exists until `disconnect_waiter` is woken */
    Waiter disconnect_waiter;
} Subscription;

static LIST_HEAD(, Subscription) subscriptions;

static Subscription *find_subscription(const Peer *peer) {
    Subscription *subscription;
    LIST_FOREACH(subscription, &subscriptions, link)
        if (subscription->peer == peer)
            return subscription;
    return NULL;
}

static void free_subscription(Subscription *subscription) {
    LIST_REMOVE(subscription, link);
    waiter_remove(&subscription->disconnect_waiter);
    free(subscription);
}

static void on_subscriber_disconnected(Waiter *waiter, const TaskOutcome *unused) {
    free_subscription(CONTAINER_OF(waiter, Subscription, disconnect_waiter));
}

int subscriptions_add(Peer *peer) {
    if (find_subscription(peer))
        return 0;
    Subscription *subscription = calloc(1, sizeof(Subscription));
    if (!subscription)
        return -ENOMEM;
    subscription->peer = peer;
    LIST_INSERT_HEAD(&subscriptions, subscription, link);

    int r = peer_add_disconnect_waiter(peer, &subscription->disconnect_waiter, on_subscriber_disconnected);
    if (r < 0)
        free_subscription(subscription);
    return r;
}

void subscriptions_remove(Peer *peer) {
    Subscription *subscription = find_subscription(peer);
    if (subscription)
        free_subscription(subscription);
}

void subscriptions_handle_lost_signal(Peer *peer) {
    if (find_subscription(peer))
        direct_peer_abort(peer);
}

void subscriptions_emit_task_finished(const Task *task, const TaskOutcome *outcome) {
    Subscription *subscription;
    LIST_FOREACH(subscription, &subscriptions, link)
        if (access_may_see_task(subscription->peer, task->owner->uid) &&
            peer_send_signal(subscription->peer, MANAGER_PATH, MANAGER_INTERFACE, "TaskFinished", "tssi",
                             task->id, task->pool->name, task_state_names[outcome->state], outcome->code) < 0)
            direct_peer_abort(subscription->peer);
}
