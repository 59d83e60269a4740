/* A task's states, why it ended, and the exit status that stands for both. The store and the runner's records
 * hold these numbers, so only append new values. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum TaskState {
    TASK_WAITING,
    TASK_QUEUED,
    TASK_RUNNING,
    TASK_SUCCEEDED,
    TASK_FAILED,
    TASK_TIMED_OUT,
    TASK_CANCELLED,
    TASK_DISCARDED,
    TASK_LOST,
    TASK_STATE_COUNT,
} TaskState;

typedef enum TaskCause {
    CAUSE_NONE,                /* "": it ended by itself, or has not ended */
    CAUSE_NOT_STARTED,         /* "not-started": the command or worker could not be started */
    CAUSE_TIMEOUT,             /* "timeout" */
    CAUSE_CANCEL,              /* "cancel" */
    CAUSE_CALLER_DISCONNECTED, /* "caller-gone": the caller of Run or Call disconnected */
    CAUSE_SHUTDOWN,            /* "shutdown-now" */
    CAUSE_DEPENDENCY,          /* "dependency": a task in After did not succeed */
    CAUSE_POLICY,              /* "policy": discarded or displaced */
    CAUSE_STOP,                /* "service-stop" */
    CAUSE_RESTART,             /* "service-restart": a Run that had not started lost its descriptors */
    CAUSE_VANISHED,            /* "vanished": its runner was killed, or the machine went down */
    CAUSE_WORKER,              /* "worker": the warm worker crashed or broke the protocol */
    CAUSE_OUTPUT,              /* "output": its output could not be written */
    CAUSE_INPUT,               /* "input": it read a standard input that was not stored */
    CAUSE_HALT,                /* "halt": another task of its HaltGroup did not succeed */
    TASK_CAUSE_COUNT,
} TaskCause;

/* When a task ends. */
typedef enum ExitType {
    EXIT_TYPE_SESSION, /* "session": once every process of its session has exited */
    EXIT_TYPE_MAIN,    /* "main": once its command has exited */
    EXIT_TYPE_COUNT,
} ExitType;

/* The standard input of a task that has neither Input nor Stdin. */
typedef enum InputMode {
    INPUT_MODE_EMPTY,      /* "empty": /dev/null */
    INPUT_MODE_UNREADABLE, /* "unreadable": a read fails */
    INPUT_MODE_FORBIDDEN,  /* "forbidden": a read fails, and so does the task, whatever its exit status */
    INPUT_MODE_COUNT,
} InputMode;

enum {
    EXIT_TEMPORARY_FAILURE = 75,
    EXIT_TIMED_OUT = 124,
    EXIT_OTHER_FAILURE = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

extern const char *const task_state_names[TASK_STATE_COUNT];
extern const char *const task_cause_names[TASK_CAUSE_COUNT];

/* Both are NULL-terminated. */
extern const char *const exit_type_names[EXIT_TYPE_COUNT + 1];
extern const char *const input_mode_names[INPUT_MODE_COUNT + 1];

static inline bool task_state_is_final(TaskState state) {
    return state >= TASK_SUCCEEDED;
}

/* What `executorctl wait` exits with: 0 only for success, and -1 while the task is unfinished. */
int task_get_exit_status(TaskState state, int exit_code, int signal);

/* The delay before a task's next attempt, after `attempt_count` failed ones. */
uint64_t get_backoff_usec(uint32_t attempt_count);
