/* What the tests of libexecutor share: tasks that block on a latch, and waiting with a deadline. */
#pragma once

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "executor.h"

#define TIMEOUT_USEC 30000000
#define LATCH_COUNT 64

/* For state that changes without a notification. */
#define WAIT_UNTIL(condition)                                                                                \
    for (uint64_t waited_ = 0; !(condition);)                                                                \
    sleep_or_time_out(&waited_, #condition, __FILE__, __LINE__)

void sleep_or_time_out(uint64_t *waited_usec, const char *what, const char *file, int line);

/* A task that holds its worker until it is opened or interrupted. It never holds another thread. */
typedef struct Latch {
    ExecutorTask task;
    int priority;
    _Atomic bool open, interrupted;
    _Atomic unsigned started, finished, discarded; /* how often */
    _Atomic unsigned order, slot;                  /* of the last start */
    struct Latch *next;                            /* in latch_queue */
} Latch;

extern Latch latches[LATCH_COUNT];

/* Higher priorities first. A new task may displace the oldest latch of its own priority. */
extern const ExecutorQueue latch_queue;

int reset_latches(void **state);
void run_latch(void *latch);
void *call_latch(void *latch);
void latch_open(Latch *latch);
void open_all_latches(void);
Latch *get_latch(const ExecutorWork *work);
void on_latch_discarded(const ExecutorWork *work, void *userdata);

/* Queue-first, with a keep-alive that never ends and on_latch_discarded() as on_discard. */
ExecutorConfig make_config(uint32_t core, uint32_t max, uint32_t capacity);
Executor *create_pool_from_config(const ExecutorConfig *config);
Executor *create_pool(uint32_t core, uint32_t max, uint32_t capacity);
ExecutorStats get_stats(Executor *pool);

/* Submits latches first to last, each of which must be accepted. */
void submit_latches(Executor *pool, unsigned first, unsigned last);

/* Opens all latches, and frees the pool. */
void finish_pool(Executor *pool);

#define POOL_TEST(test) cmocka_unit_test_setup(test, reset_latches)
