#include "request.h"

#include <string.h>

#define REQUEST_KILL_BIT 0x80U

/* A signal's value may be only 32 bits wide, so the rest goes in si_errno, which the kernel passes on. */
siginfo_t runner_request_encode(const RunnerRequest *request) {
    uint32_t high = (uint32_t)(request->task_id >> 32) << 16 | (uint32_t)request->serial << 8 |
                    (request->is_kill ? REQUEST_KILL_BIT : 0) | request->argument;
    siginfo_t info;
    memset(&info, 0, sizeof(info));
    info.si_signo = RUNNER_REQUEST_SIGNAL;
    info.si_code = SI_QUEUE;
    info.si_errno = (int)high;
    info.si_value.sival_int = (int)(uint32_t)request->task_id;
    return info;
}

RunnerRequest runner_request_decode(const struct signalfd_siginfo *info) {
    uint32_t high = (uint32_t)info->ssi_errno;
    return (RunnerRequest){
        .task_id = (uint64_t)(high >> 16) << 32 | (uint32_t)info->ssi_int,
        .serial = (uint8_t)(high >> 8),
        .is_kill = high & REQUEST_KILL_BIT,
        .argument = high & (REQUEST_KILL_BIT - 1),
    };
}
