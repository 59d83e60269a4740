#include <glib.h>
#include <semaphore.h>

#include "backend.h"

/* GThreadPool has no futures, so a semaphore signals completion. */
typedef struct Future {
    BenchTask task;
    sem_t done;
} Future;

static GThreadPool *pool, *future_pool;

static void on_task(gpointer task, gpointer userdata) {
    ((BenchTask)task)(NULL);
}

static void on_future(gpointer data, gpointer userdata) {
    Future *future = data;

    future->task(NULL);
    sem_post(&future->done);
}

bool backend_start(unsigned n_workers, unsigned capacity) {
    if (capacity > 0)
        return false;

    pool = g_thread_pool_new(on_task, NULL, n_workers, TRUE, NULL);
    future_pool = g_thread_pool_new(on_future, NULL, n_workers, TRUE, NULL);
    return true;
}

void backend_stop(void) {
    g_thread_pool_free(pool, FALSE, TRUE);
    g_thread_pool_free(future_pool, FALSE, TRUE);
}

void backend_execute(BenchTask task) {
    g_thread_pool_push(pool, (gpointer)task, NULL);
}

void backend_invoke(BenchTask task, unsigned n) {
    Future futures[BENCH_MAX_FUTURES];

    for (unsigned i = 0; i < n; i++) {
        futures[i].task = task;
        sem_init(&futures[i].done, 0, 0);
        g_thread_pool_push(future_pool, &futures[i], NULL);
    }
    for (unsigned i = 0; i < n; i++)
        sem_wait(&futures[i].done);
}
