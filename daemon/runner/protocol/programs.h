/* The names of the helper programs, and how a runner is started and identified. */
#pragma once

#define RUNNER_NAME "executord-runner"
#define LIMITS_NAME "executord-limits"

/* A UUID in text, without a NUL. A runner is identified by its id and the boot id. */
#define BOOT_ID_SIZE 36

/* In addition to /dev/null on 0 and 1, and the daemon's log on 2. */
enum {
    RUNNER_FD_SOCKET = 3,
    RUNNER_FD_RECORD,
    RUNNER_FD_OUTPUT_DIRECTORY,
    RUNNER_FD_PROGRAM,
    RUNNER_FD_END,
};
