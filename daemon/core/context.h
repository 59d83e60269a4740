/* The process-wide resources that every layer uses. Constant after context_open(), so any thread may read it.
 *
 * There is no destructor: the daemon must survive SIGKILL, so it always exits without cleanup, and every
 * start is a recovery. */
#pragma once

#include "base/loop-queue.h"
#include "base/retry-timer.h"
#include "runner/handle/runner.h"
#include "store/store.h"
#include "users/identity.h"

typedef struct Context {
    bool system; /* this is the system service */
    Identity self;
    char *config_path, *state_path, *runtime_path;
    int output_directory;

    /* Loop thread only. */
    sd_event *event;
    RetryTimer *retry_timer;

    /* Thread-safe. */
    LoopQueue *loop_queue;
    Store *store;
    RunnerDirectory *runners;
} Context;

/* Sets `system`, `self`, `config_path` and `state_path`. Changes no file. */
int context_init(Context *context, bool system, Error *error);

/* Creates the event loop and the directories, locks them against a second daemon, and opens the store. */
int context_open(Context *context, Error *error);
