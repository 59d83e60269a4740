#include <optional>
#include <semaphore.h>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include "backend.h"

static std::optional<tbb::global_control> control;
static std::optional<tbb::task_arena> arena;

bool backend_start(unsigned n_workers, unsigned capacity) {
    if (capacity > 0)
        return false;

    /* The limit counts the main thread, which runs no tasks here. */
    control.emplace(tbb::global_control::max_allowed_parallelism, n_workers + 1);
    arena.emplace(static_cast<int>(n_workers), 0);
    return true;
}

void backend_stop(void) {
    arena.reset();
}

void backend_execute(BenchTask task) {
    arena->enqueue([task] { task(nullptr); });
}

/* A task_group would run the task in the waiter, so a semaphore replaces the future. */
void backend_invoke(BenchTask task, unsigned n) {
    sem_t futures[BENCH_MAX_FUTURES];

    for (unsigned i = 0; i < n; i++) {
        sem_t *done = &futures[i];

        sem_init(done, 0, 0);
        arena->enqueue([task, done] {
            task(nullptr);
            sem_post(done);
        });
    }
    for (unsigned i = 0; i < n; i++)
        sem_wait(&futures[i]);
}
