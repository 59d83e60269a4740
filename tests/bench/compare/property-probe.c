/* Reads a property through the bus once a millisecond, until standard input ends, and prints the 99th
 * percentile in nanoseconds. Latency is measured from each read's scheduled time, to avoid coordinated
 * omission.
 */

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/clock.h"
#include "executor-client.h"

static int compare_uint64(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool wait_for_eof_until(uint64_t deadline) {
    struct timespec timeout = timespec_from_usec(usec_sub(deadline, now_usec(CLOCK_MONOTONIC)));
    return ppoll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, &timeout, NULL) > 0;
}

int main(void) {
    _cleanup_(buffer_clear) Buffer delays = {};
    ExecutorClient *client = NULL;
    if (executor_client_new(&(ExecutorClientOptions){.address = "bus"}, &client) < 0)
        return EXIT_FAILURE;
    prctl(PR_SET_TIMERSLACK, 1);

    int r = executor_client_connect(client);
    for (uint64_t deadline = deadline_after(0); r >= 0 && (delays.size == 0 || !wait_for_eof_until(deadline));
         deadline += USEC_PER_MSEC) {
        r = executor_client_get_setting(client, NULL, "CorePoolSize", executor_blocking(NULL));
        uint64_t delay = usec_sub(now_usec(CLOCK_MONOTONIC), deadline);
        if (r >= 0)
            r = buffer_append(&delays, &delay, sizeof(delay));
    }

    size_t count = delays.size / sizeof(uint64_t);
    if (r < 0) {
        fprintf(stderr, "%s\n", executor_client_error(client));
    } else {
        qsort(delays.data, count, sizeof(uint64_t), compare_uint64);
        printf("%" PRIu64 "\n", ((const uint64_t *)delays.data)[count * 99 / 100] * 1000);
    }
    executor_client_free(client);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
