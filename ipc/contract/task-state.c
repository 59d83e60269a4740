#include "task-state.h"

#include "basic/clock.h"

#define BACKOFF_MIN_USEC USEC_PER_SEC
#define BACKOFF_MAX_USEC (5 * USEC_PER_MINUTE)

const char *const task_state_names[TASK_STATE_COUNT] = {
    [TASK_WAITING] = "waiting",     [TASK_QUEUED] = "queued",       [TASK_RUNNING] = "running",
    [TASK_SUCCEEDED] = "succeeded", [TASK_FAILED] = "failed",       [TASK_TIMED_OUT] = "timed-out",
    [TASK_CANCELLED] = "cancelled", [TASK_DISCARDED] = "discarded", [TASK_LOST] = "lost",
};

const char *const task_cause_names[TASK_CAUSE_COUNT] = {
    [CAUSE_NONE] = "",
    [CAUSE_NOT_STARTED] = "not-started",
    [CAUSE_TIMEOUT] = "timeout",
    [CAUSE_CANCEL] = "cancel",
    [CAUSE_CALLER_DISCONNECTED] = "caller-gone",
    [CAUSE_SHUTDOWN] = "shutdown-now",
    [CAUSE_DEPENDENCY] = "dependency",
    [CAUSE_POLICY] = "policy",
    [CAUSE_STOP] = "service-stop",
    [CAUSE_RESTART] = "service-restart",
    [CAUSE_VANISHED] = "vanished",
    [CAUSE_WORKER] = "worker",
    [CAUSE_OUTPUT] = "output",
    [CAUSE_INPUT] = "input",
    [CAUSE_HALT] = "halt",
};

const char *const exit_type_names[EXIT_TYPE_COUNT + 1] = {
    [EXIT_TYPE_SESSION] = "session",
    [EXIT_TYPE_MAIN] = "main",
};

const char *const input_mode_names[INPUT_MODE_COUNT + 1] = {
    [INPUT_MODE_EMPTY] = "empty",
    [INPUT_MODE_UNREADABLE] = "unreadable",
    [INPUT_MODE_FORBIDDEN] = "forbidden",
};

int task_get_exit_status(TaskState state, int exit_code, int signal) {
    switch (state) {
    case TASK_SUCCEEDED:
        return 0;
    case TASK_FAILED:
        if (signal > 0)
            return EXIT_SIGNAL_BASE + signal;
        return exit_code > 0 && exit_code <= 255 ? exit_code : EXIT_OTHER_FAILURE;
    case TASK_TIMED_OUT:
        return EXIT_TIMED_OUT;
    case TASK_DISCARDED:
        return EXIT_TEMPORARY_FAILURE;
    default:
        return task_state_is_final(state) ? EXIT_OTHER_FAILURE : -1;
    }
}

uint64_t get_backoff_usec(uint32_t attempt_count) {
    uint64_t usec = BACKOFF_MIN_USEC;
    for (uint32_t i = 1; i < attempt_count && usec < BACKOFF_MAX_USEC; i++)
        usec *= 2;
    return usec < BACKOFF_MAX_USEC ? usec : BACKOFF_MAX_USEC;
}
