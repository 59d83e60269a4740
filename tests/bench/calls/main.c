/* A client that prints the nanoseconds per call, for each of its rounds. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend.h"
#include "basic/clock.h"

int main(int argc, char **argv) {
    if (argc != 7)
        errx(EXIT_FAILURE, "usage: %s ADDRESS BYTES IN_FLIGHT BATCH ROUNDS ROUND_USEC", argv[0]);
    size_t size = strtoul(argv[2], NULL, 10), in_flight = strtoul(argv[3], NULL, 10);
    size_t batch = strtoul(argv[4], NULL, 10), rounds = strtoul(argv[5], NULL, 10);
    uint64_t round_usec = strtoull(argv[6], NULL, 10);
    if (size == 0 || in_flight == 0 || batch == 0 || round_usec == 0)
        errx(EXIT_FAILURE, "BYTES, IN_FLIGHT, BATCH and ROUND_USEC must be above 0.");
    char *request = malloc(size);
    if (!request)
        err(EXIT_FAILURE, "malloc");
    memset(request, 'x', size);

    backend_connect(argv[1]);
    for (size_t round = 0; round < rounds; round++) {
        uint64_t start = now_usec(CLOCK_MONOTONIC), elapsed = 0, calls = 0;
        for (; elapsed < round_usec; calls += batch) {
            backend_call(request, size, batch, in_flight);
            elapsed = now_usec(CLOCK_MONOTONIC) - start;
        }
        printf("%" PRIu64 "\n", elapsed * 1000 / calls);
    }
    free(request);
    return EXIT_SUCCESS;
}
