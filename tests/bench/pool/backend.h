/* The benchmark's interface to a thread pool. Each program links one implementation. */
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void (*BenchTask)(void *arg);

/* With `capacity` above 0, submitters block while the queue is full. Returns false if that is unsupported. */
bool backend_start(unsigned n_workers, unsigned capacity);
void backend_stop(void);
void backend_execute(BenchTask task);

/* Submits the task n times, and then waits for each in order. n is at most BENCH_MAX_FUTURES. */
#define BENCH_MAX_FUTURES 1000
void backend_invoke(BenchTask task, unsigned n);

#ifdef __cplusplus
}
#endif
