#include "reply-batch.h"

#include <sys/socket.h>

#define FLUSH_THRESHOLD_BYTES (64U << 10)
#define ENTRY_OVERHEAD_BYTES 64

void reply_batch_init(ReplyBatch *batch, Backlog *backlog) {
    *batch = (ReplyBatch){.backlog = backlog};
}

void reply_batch_clear(ReplyBatch *batch) {
    batch->signal = sd_bus_message_unref(batch->signal);
    batch->flush_source = sd_event_source_disable_unref(batch->flush_source);
}

static void abort_connection(ReplyBatch *batch) {
    batch->signal = sd_bus_message_unref(batch->signal);
    shutdown(sd_bus_get_fd(batch->backlog->peer->bus), SHUT_RDWR);
}

void reply_batch_flush(ReplyBatch *batch) {
    _cleanup_message_ sd_bus_message *signal = TAKE_PTR(batch->signal);
    if (!signal)
        return;

    /* `announced` belongs to the message that is sent after this signal. */
    MessageCost announced = backlog_swap_announced_cost(batch->backlog, (MessageCost){batch->bytes});
    if (sd_bus_message_close_container(signal) < 0 || peer_send(batch->backlog->peer, signal) < 0)
        abort_connection(batch);
    backlog_swap_announced_cost(batch->backlog, announced);
}

static int on_iteration_end(sd_event_source *source, void *batch) {
    reply_batch_flush(batch);
    return 0;
}

static int begin_signal(ReplyBatch *batch, const SignalName *name) {
    const Peer *peer = batch->backlog->peer;
    int r = batch->flush_source ? sd_event_source_set_enabled(batch->flush_source, SD_EVENT_ONESHOT)
                                : sd_event_add_defer(peer->manager->context.event, &batch->flush_source,
                                                     on_iteration_end, batch);
    if (r >= 0)
        r = sd_event_source_set_priority(batch->flush_source, SD_EVENT_PRIORITY_IMPORTANT);
    if (r >= 0)
        r = sd_bus_message_new_signal(peer->bus, &batch->signal, name->path, name->interface, name->member);
    batch->bytes = 0;
    return r < 0 ? r : sd_bus_message_open_container(batch->signal, 'a', "(tsay)");
}

void reply_batch_add(ReplyBatch *batch, const SignalName *name, const TaggedReply *reply) {
    const Peer *peer = batch->backlog->peer;
    if (peer->is_disconnected)
        return;

    int r = batch->signal ? 0 : begin_signal(batch, name);
    if (r >= 0)
        r = sd_bus_message_open_container(batch->signal, 'r', "tsay");
    if (r >= 0)
        r = sd_bus_message_append_basic(batch->signal, 't', &reply->tag);
    if (r >= 0)
        r = sd_bus_message_append_basic(batch->signal, 's', reply->error_name);
    if (r >= 0)
        r = sd_bus_message_append_array(batch->signal, 'y', reply->data, reply->size);
    if (r >= 0)
        r = sd_bus_message_close_container(batch->signal);

    batch->bytes += ENTRY_OVERHEAD_BYTES + reply->size;
    if (r < 0)
        abort_connection(batch);
    else if (batch->bytes >= FLUSH_THRESHOLD_BYTES)
        reply_batch_flush(batch);
}
