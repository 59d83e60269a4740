/* The message that gives a runner its job. */
#include "fuzz.h"
#include "runner/protocol/job-message.h"
#include "runner/protocol/pack.h"

static const int fds[] = {10, 11, 12, 13, 14, 15, 16, 17, 18};

static void check_round_trip(const RunnerJob *job, uint8_t serial, size_t fd_count) {
    _cleanup_(buffer_clear) Buffer first = {}, second = {};
    DecodedJob decoded;
    require(job_encode(&first, job, serial) == 0);
    require(job_decode(first.data, first.size, fds, fd_count, &decoded) == 0);
    require(job_encode(&second, &decoded.job, decoded.serial) == 0);
    require(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    require(decoded.job.argv.size == job->argv.size &&
            memcmp(decoded.job.argv.data, job->argv.data, job->argv.size) == 0);
}

static void check_message(const char *message, size_t size) {
    for (size_t fd_count = 0; fd_count <= ELEMENTSOF(fds); fd_count++) {
        DecodedJob decoded;
        if (job_decode(message, size, fds, fd_count, &decoded) == 0)
            check_round_trip(&decoded.job, decoded.serial, fd_count);
    }
}

/* Checks the input unchanged, and then with a correct size prefix. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_message((const char *)data, size);

    size_t total = sizeof(uint32_t) + size;
    _cleanup_free_ char *message = malloc(total);
    require(message);
    pack_bytes(pack_u32(message, (uint32_t)total), data, size);
    check_message(message, total);
    return 0;
}
