#include "pool-support.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

Latch latches[LATCH_COUNT];

static int latch_fds[LATCH_COUNT];
static _Atomic unsigned n_starts;
static Latch *queued_latches;

void sleep_or_time_out(uint64_t *waited_usec, const char *what, const char *file, int line) {
    uint64_t pause = *waited_usec / 8 + 10;

    /* Threads are stuck, and would affect the tests that follow. */
    if (*waited_usec > TIMEOUT_USEC) {
        print_error("%s:%d: timed out waiting for %s\n", file, line, what);
        abort();
    }
    usleep(pause);
    *waited_usec += pause;
}

static void run_latch_task(ExecutorTask *task) {
    run_latch(task);
}

int reset_latches(void **state) {
    for (unsigned i = 0; i < LATCH_COUNT; i++) {
        eventfd_t count;

        if (latch_fds[i] == 0)
            latch_fds[i] = eventfd(0, EFD_NONBLOCK);
        eventfd_read(latch_fds[i], &count);
        latches[i] = (Latch){.task.run = run_latch_task};
    }
    n_starts = 0;
    return 0;
}

void run_latch(void *latch) {
    Latch *self = latch;

    self->order = n_starts++;
    self->slot = executor_worker_slot();
    self->started++;
    if (self->slot != UINT_MAX) {
        struct pollfd fds[] = {{latch_fds[self - latches], POLLIN}, {executor_interrupt_fd(), POLLIN}};

        while (!self->open && poll(fds, 2, -1) <= 0)
            ;
    }
    self->interrupted = executor_interrupted();
    self->finished++;
}

void *call_latch(void *latch) {
    run_latch(latch);
    return latch;
}

void latch_open(Latch *latch) {
    latch->open = true;
    eventfd_write(latch_fds[latch - latches], 1);
}

void open_all_latches(void) {
    for (unsigned i = 0; i < LATCH_COUNT; i++)
        latch_open(&latches[i]);
}

Latch *get_latch(const ExecutorWork *work) {
    return work->task ? (Latch *)work->task : work->arg;
}

void on_latch_discarded(const ExecutorWork *work, void *userdata) {
    get_latch(work)->discarded++;
}

static void queue_push(ExecutorTask *task, void *userdata) {
    Latch *latch = (Latch *)task, **link = &queued_latches;

    while (*link && (*link)->priority >= latch->priority)
        link = &(*link)->next;
    latch->next = *link;
    *link = latch;
}

static ExecutorTask *queue_pop(void *userdata) {
    Latch *latch = queued_latches;

    queued_latches = latch->next;
    return &latch->task;
}

static bool queue_remove(ExecutorTask *task, void *userdata) {
    for (Latch **link = &queued_latches; *link; link = &(*link)->next)
        if (&(*link)->task == task) {
            *link = (*link)->next;
            return true;
        }
    return false;
}

static ExecutorTask *queue_choose_victim(ExecutorTask *new_task, void *userdata) {
    for (Latch *latch = queued_latches; latch; latch = latch->next)
        if (latch->priority == ((Latch *)new_task)->priority)
            return &latch->task;
    return NULL;
}

const ExecutorQueue latch_queue = {queue_push, queue_pop, queue_remove, queue_choose_victim};

ExecutorConfig make_config(uint32_t core, uint32_t max, uint32_t capacity) {
    ExecutorConfig config;

    executor_config_init(&config);
    config.core_pool_size = core;
    config.maximum_pool_size = max;
    config.queue_capacity = capacity;
    config.keep_alive_usec = EXECUTOR_FOREVER;
    config.growth = EXECUTOR_GROWTH_QUEUE_FIRST;
    config.on_discard = on_latch_discarded;
    return config;
}

Executor *create_pool_from_config(const ExecutorConfig *config) {
    Executor *pool = NULL;

    assert_int_equal(executor_new(config, &pool), 0);
    return pool;
}

Executor *create_pool(uint32_t core, uint32_t max, uint32_t capacity) {
    ExecutorConfig config = make_config(core, max, capacity);

    return create_pool_from_config(&config);
}

ExecutorStats get_stats(Executor *pool) {
    ExecutorStats stats;

    executor_get_stats(pool, &stats);
    return stats;
}

void submit_latches(Executor *pool, unsigned first, unsigned last) {
    for (unsigned i = first; i <= last; i++)
        assert_int_equal(executor_execute_task(pool, &latches[i].task), EXECUTOR_ACCEPTED);
}

void finish_pool(Executor *pool) {
    open_all_latches();
    executor_shutdown(pool);
    assert_int_equal(executor_await_termination(pool, TIMEOUT_USEC), 0);
    assert_null(executor_free(pool));
}
