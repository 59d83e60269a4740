/* The messages that describe a warm worker's failure. */
#pragma once

#include "runner/handle/runner.h"
#include "worker-channel.h"

typedef struct WorkerFailure {
    int code; /* from worker_channel_exchange() or worker_channel_probe() */
    const WorkerChannel *channel;
    const RunnerResult *exit; /* how the process ended, and its last output */
    uint64_t timeout_usec;
    bool has_answered;      /* an earlier request */
    bool has_partial_reply; /* to this request */
    bool is_confidential;   /* it served another user, so none of its output may be quoted */
} WorkerFailure;

/* Whether `code` means that the worker closed its channel. */
bool worker_error_is_disconnect(int code);

/* Sets `error` to "The worker ...". For -EPROTO, `error` holds the channel's description on entry. */
void worker_error_format(const WorkerFailure *failure, Error *error);

/* Sets `error` for an answer with a non-zero `status`. */
void worker_error_format_status(int status, const Buffer *reply, Error *error);
