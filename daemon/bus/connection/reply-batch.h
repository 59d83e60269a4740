/* Collects the tagged replies to a direct peer that are ready in one iteration of the event loop into one
 * signal of type a(tsay), so that under load a request costs a fraction of a message. */
#pragma once

#include "backlog.h"

/* Must be the same for all replies to one peer. */
typedef struct SignalName {
    const char *path, *interface, *member;
} SignalName;

typedef struct TaggedReply {
    uint64_t tag;
    const char *error_name; /* empty on success */
    const void *data;       /* the result, or the error message */
    size_t size;
} TaggedReply;

typedef struct ReplyBatch {
    Backlog *backlog;       /* of the recipient */
    sd_bus_message *signal; /* NULL while the batch is empty */
    size_t bytes;
    sd_event_source *flush_source;
} ReplyBatch;

void reply_batch_init(ReplyBatch *batch, Backlog *backlog);
void reply_batch_clear(ReplyBatch *batch);

/* On memory exhaustion these shut the connection down, so that the client does not wait indefinitely. */
void reply_batch_add(ReplyBatch *batch, const SignalName *name, const TaggedReply *reply);
void reply_batch_flush(ReplyBatch *batch);
