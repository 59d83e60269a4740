/* The connection to a warm worker, under the `frames` or the `lines` protocol. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/spinner.h"
#include "basic/buffer.h"
#include "contract/errors.h"
#include "worker-probe.h"

typedef struct WorkerChannel {
    bool lines;
    bool is_starting;         /* the worker has not read a request yet */
    uint64_t start_usec;      /* the minimum timeout for that */
    int request_fd, reply_fd; /* under `frames`, one socket */
    size_t peeked_bytes;      /* of past answers that are still in the socket */
    unsigned peek_count;
    Spinner spinner;

    WorkerProbe probe;
    Spinner probe_spinner;
    bool is_reading;          /* under `lines`: it was seen waiting for a request after its last answer */
    bool is_unobservable;     /* the probe cannot determine that for this worker */
    atomic_bool *has_started; /* optional; set when it reads its first request, for other threads */
} WorkerChannel;

/* Sets `worker_fds` to the worker's descriptors 0 to 3, leaving the unused ones at -1. The caller closes
 * them. */
int worker_channel_open(WorkerChannel *channel, bool lines, int worker_fds[static 4]);

/* Sends end of file, and waits until the worker has closed its end too or the deadline has passed. */
void worker_channel_close(WorkerChannel *channel, uint64_t deadline);

/* Returns the time that a new worker has to read its first request. The request's `timeout_usec` starts then,
 * so that a start may take longer than an answer. */
uint64_t worker_channel_get_start_timeout(const WorkerChannel *channel, uint64_t timeout_usec);

/* For a worker without a request. Returns its ProbeState, or -ENOTCONN or -EPROTO as below. */
int worker_channel_probe(WorkerChannel *channel, Error *error);

/* Sends `request` and reads `reply`. After any failure the channel is out of sync, and must be closed:
 *   -ENOTCONN   it closed the channel before it had read the request, so another may be given it
 *   -EPIPE      it closed the channel afterwards
 *   -ETIME      it did not start in time
 *   -ETIMEDOUT  it did not answer in time
 *   -EPROTO     it broke the protocol; `error` says how
 *   -ENOMEM */
int worker_channel_exchange(WorkerChannel *channel, const Buffer *request, uint64_t timeout_usec,
                            Buffer *reply, int *ret_status, Error *error);

/* Parses "STATUS LENGTH\n". Returns the size of that header, 0 if more may complete it, or -EPROTO. */
int frame_parse_header(const char *data, size_t size, int *ret_status, size_t *ret_length, Error *error);
