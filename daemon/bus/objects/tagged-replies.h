/* The replies to CallMany's requests, which a direct peer receives in Answered signals. */
#pragma once

#include "bus/connection/peer.h"

/* See reply_batch_add(). */
void tagged_reply_send_result(Peer *peer, uint64_t tag, const Buffer *result);
void tagged_reply_send_error(Peer *peer, uint64_t tag, const Error *error);
