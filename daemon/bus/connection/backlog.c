#include "backlog.h"

#include <sys/socket.h>

#include "base/log.h"
#include "basic/clock.h"

#define USER_PAUSE_MESSAGES 16384
#define SYSTEM_PAUSE_MESSAGES 256
#define PAUSE_BYTES (16U << 20)
#define PAUSE_FDS 16
#define UNREAD_MESSAGES_MAX 262144

typedef struct QueuedMessage {
    STAILQ_ENTRY(QueuedMessage) link;
    uint64_t position; /* it has been written when `written_count` reaches this */
    MessageCost cost;
} QueuedMessage;

void backlog_init(Backlog *backlog, Peer *peer, BacklogList *list) {
    *backlog = (Backlog){.peer = peer, .list = list};
    STAILQ_INIT(&backlog->messages);
    LIST_INSERT_HEAD(list, backlog, link);
}

int backlog_announce_cost(Backlog *backlog, MessageCost cost, Error *error) {
    int r = error && backlog->queued_count
                ? account_check(backlog->peer->account, QUOTA_DESCRIPTORS, cost.fds, error)
                : 0;
    if (r < 0)
        return r;
    backlog->announced.bytes += cost.bytes;
    backlog->announced.fds += cost.fds;
    return 0;
}

MessageCost backlog_swap_announced_cost(Backlog *backlog, MessageCost cost) {
    return TAKE(backlog->announced, cost);
}

void backlog_set_partial_bytes(Backlog *backlog, size_t bytes) {
    backlog->partial_bytes = bytes;
}

static void set_charge(Backlog *backlog, MessageCost cost) {
    Account *account = backlog->peer->account;
    MessageCost before = TAKE(backlog->charged, cost);
    account_release(account, QUOTA_BACKLOG, before.bytes);
    account_release(account, QUOTA_DESCRIPTORS, before.fds);
    account_charge(account, QUOTA_BACKLOG, cost.bytes, NULL);
    account_charge(account, QUOTA_DESCRIPTORS, cost.fds, NULL);
}

static void remove_written_messages(Backlog *backlog, uint64_t written_count) {
    for (QueuedMessage *message;
         (message = STAILQ_FIRST(&backlog->messages)) && message->position <= written_count;) {
        STAILQ_REMOVE_HEAD(&backlog->messages, link);
        backlog->unread.bytes -= message->cost.bytes;
        backlog->unread.fds -= message->cost.fds;
        free(message);
    }
}

static void mark_closed(Backlog *backlog) {
    backlog->is_closed = true;
    remove_written_messages(backlog, UINT64_MAX);
    set_charge(backlog, (MessageCost){});
}

void backlog_clear(Backlog *backlog) {
    mark_closed(backlog);
    LIST_REMOVE(backlog, link);
}

/* shutdown() raises EPOLLHUP, and the I/O handler then disconnects the peer. */
static void close_connection(Backlog *backlog) {
    log_warning("Closing a connection of user %s that holds %zu bytes of unread replies or a half-sent call.",
                backlog->peer->account->name, backlog->charged.bytes);
    shutdown(sd_bus_get_fd(backlog->peer->bus), SHUT_RDWR);
    mark_closed(backlog);
}

void backlog_close_partial_senders(BacklogList *list) {
    Backlog *backlog;
    LIST_FOREACH(backlog, list, link)
        if (backlog->partial_bytes > 0 && !backlog->is_closed)
            close_connection(backlog);
}

static Backlog *find_largest_of_account(Backlog *own) {
    Backlog *largest = own, *backlog;
    LIST_FOREACH(backlog, own->list, link)
        if (backlog->peer->account == own->peer->account && backlog->charged.bytes > largest->charged.bytes)
            largest = backlog;
    return largest;
}

/* Returns false if memory is exhausted. */
static bool record_queued_message(Backlog *backlog, MessageCost cost) {
    QueuedMessage *message = malloc(sizeof(QueuedMessage));
    if (!message)
        return false;
    *message = (QueuedMessage){.position = backlog->written_count + backlog->queued_count, .cost = cost};
    STAILQ_INSERT_TAIL(&backlog->messages, message, link);
    backlog->unread.bytes += cost.bytes;
    backlog->unread.fds += cost.fds;
    return true;
}

void backlog_update(Backlog *backlog) {
    const Peer *peer = backlog->peer;
    if (backlog->is_closed)
        return;

    /* In one step sd-bus either writes from its queue or adds to it. */
    uint64_t previous_count = backlog->queued_count;
    sd_bus_get_n_queued_write(peer->bus, &backlog->queued_count);
    backlog->written_count += usec_sub(previous_count, backlog->queued_count);
    remove_written_messages(backlog, backlog->written_count);

    MessageCost announced = TAKE(backlog->announced, (MessageCost){});
    bool is_recorded = backlog->queued_count <= previous_count || !(announced.bytes || announced.fds) ||
                       record_queued_message(backlog, announced);
    set_charge(backlog, (MessageCost){backlog->unread.bytes + backlog->queued_count * MESSAGE_OVERHEAD_BYTES +
                                          backlog->partial_bytes,
                                      backlog->unread.fds});

    if (!is_recorded || backlog->queued_count > UNREAD_MESSAGES_MAX)
        close_connection(backlog);
    while (peer->account->usage[QUOTA_BACKLOG] > peer->account->limits[QUOTA_BACKLOG])
        close_connection(find_largest_of_account(backlog));
}

bool backlog_is_full(const Backlog *backlog) {
    uint64_t pause_count =
        backlog->peer->manager->context.system ? SYSTEM_PAUSE_MESSAGES : USER_PAUSE_MESSAGES;
    return !backlog->is_closed && (backlog->queued_count >= pause_count ||
                                   backlog->unread.bytes >= PAUSE_BYTES || backlog->unread.fds >= PAUSE_FDS);
}
