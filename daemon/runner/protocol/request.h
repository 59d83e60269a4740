/* A request to a runner to terminate or signal its job.
 *
 * It is a queued real-time signal, because it must also reach the runner of an earlier daemon. So, like the
 * record, its encoding must not change. The runner leaves requests pending until it has read a job, so none
 * can overtake its job, and it ignores those whose `task_id` or `serial` is another job's. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/signalfd.h>

/* A number, because SIGRTMIN depends on the C library. */
#define RUNNER_REQUEST_SIGNAL 40

/* A runner's job serials run from 1 to 255 and wrap, so that a late request misses the next attempt of its
 * task. An adopted runner's serial is unknown, but it receives no further job. */
#define SERIAL_ANY 0

typedef struct RunnerRequest {
    uint64_t task_id;
    uint8_t serial;
    bool is_kill;
    uint8_t argument; /* the signal, or else the cause; below 128 */
} RunnerRequest;

siginfo_t runner_request_encode(const RunnerRequest *request);
RunnerRequest runner_request_decode(const struct signalfd_siginfo *info);
