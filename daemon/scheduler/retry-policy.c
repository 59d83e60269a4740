#include "retry-policy.h"

static TaskState get_result_state(const RunnerResult *result) {
    switch (result->cause) {
    case CAUSE_NONE:
        return result->exit_code == 0 ? TASK_SUCCEEDED : TASK_FAILED;
    case CAUSE_TIMEOUT:
        return TASK_TIMED_OUT;
    case CAUSE_VANISHED:
        return TASK_LOST;
    case CAUSE_CANCEL:
    case CAUSE_CALLER_DISCONNECTED:
    case CAUSE_SHUTDOWN:
        return TASK_CANCELLED;
    default:
        return TASK_FAILED;
    }
}

TaskState retry_policy_get_next_state(const Attempt *attempt, TaskCause end_cause) {
    if (!attempt->has_run)
        return TASK_QUEUED;

    TaskState state = get_result_state(&attempt->result);
    bool is_retryable = state != TASK_SUCCEEDED && state != TASK_CANCELLED;
    bool is_cancelled = (end_cause != CAUSE_NONE && end_cause != CAUSE_STOP) || attempt->is_orphaned_run;
    return is_retryable && !is_cancelled && attempt->may_retry ? TASK_WAITING : state;
}
