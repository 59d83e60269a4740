#include "tagged-replies.h"

#include <string.h>

#include "bus/connection/direct-peer.h"
#include "contract/names.h"

static const SignalName answered_signal = {MANAGER_PATH, MANAGER_INTERFACE, "Answered"};

void tagged_reply_send_result(Peer *peer, uint64_t tag, const Buffer *result) {
    reply_batch_add(direct_peer_get_reply_batch(peer), &answered_signal,
                    &(TaggedReply){tag, "", result->data, result->size});
}

void tagged_reply_send_error(Peer *peer, uint64_t tag, const Error *error) {
    reply_batch_add(
        direct_peer_get_reply_batch(peer), &answered_signal,
        &(TaggedReply){tag, error_get_bus_name(error->kind), error->message, strlen(error->message)});
}
