/* Times one workload on the pool that it is linked with, and prints nanoseconds per task. See README.md. */
#include <err.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "backend.h"

#define MAX_THREADS 1024
#define MAX_TASKS (1 << 22)
#define ROUND_NSEC 50000000
#define ROUNDS 9
#define FAN_OUT 32
#define EXIT_UNSUPPORTED 77

typedef struct Workload {
    const char *name;
    void (*produce)(void);
    BenchTask task;
    unsigned capacity;
    clockid_t clock;
} Workload;

/* A shared counter would be the bottleneck, so each thread counts the tasks that it has run. */
static struct { alignas(128) _Atomic uint64_t n; } counters[MAX_THREADS];
static _Atomic unsigned n_counters;

static const Workload *workload;
static unsigned n_producers;
static uint64_t tasks_per_producer;

static uint64_t get_time_nsec(clockid_t clock) {
    struct timespec time;

    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static uint64_t count_completed(void) {
    uint64_t n = 0;

    for (unsigned i = 0; i < n_counters; i++)
        n += counters[i].n;
    return n;
}

static void count_task(void *arg) {
    static _Thread_local _Atomic uint64_t *counter;

    if (!counter)
        counter = &counters[n_counters++].n;
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static void compute_for(uint64_t nsec) {
    for (uint64_t end = get_time_nsec(CLOCK_MONOTONIC) + nsec; get_time_nsec(CLOCK_MONOTONIC) < end;)
        ;
    count_task(NULL);
}

static void compute_1us(void *arg) {
    compute_for(1000);
}

static void compute_100us(void *arg) {
    compute_for(100000);
}

static void sleep_1ms(void *arg) {
    usleep(1000);
    count_task(NULL);
}

static void submit_subtasks(void *arg) {
    for (unsigned i = 1; i < FAN_OUT; i++)
        backend_execute(count_task);
    count_task(NULL);
}

static void produce_unthrottled(void) {
    BenchTask task = workload->task;

    for (uint64_t i = task == submit_subtasks ? tasks_per_producer / FAN_OUT : tasks_per_producer; i > 0; i--)
        backend_execute(task);
}

static void produce_round_trips(void) {
    for (uint64_t i = 0; i < tasks_per_producer; i++)
        backend_invoke(workload->task, 1);
}

static void produce_batches(void) {
    for (uint64_t remaining = tasks_per_producer, n; remaining > 0; remaining -= n) {
        n = remaining < BENCH_MAX_FUTURES ? remaining : BENCH_MAX_FUTURES;
        backend_invoke(workload->task, n);
    }
}

static void produce_at_low_rate(void) {
    for (uint64_t i = 0; i < tasks_per_producer; i++) {
        backend_execute(workload->task);
        usleep(1000);
    }
}

static const Workload workloads[] = {
    {"empty", produce_unthrottled, count_task, 0, CLOCK_MONOTONIC},
    {"round-trip", produce_round_trips, count_task, 0, CLOCK_MONOTONIC},
    {"bounded", produce_unthrottled, count_task, 1024, CLOCK_MONOTONIC},
    {"futures", produce_batches, count_task, 0, CLOCK_MONOTONIC},
    {"1us", produce_unthrottled, compute_1us, 0, CLOCK_MONOTONIC},
    {"100us", produce_unthrottled, compute_100us, 0, CLOCK_MONOTONIC},
    {"blocking", produce_unthrottled, sleep_1ms, 0, CLOCK_MONOTONIC},
    {"nested", produce_unthrottled, submit_subtasks, 0, CLOCK_MONOTONIC},
    {"low-rate", produce_at_low_rate, count_task, 0, CLOCK_PROCESS_CPUTIME_ID},
};

static void *run_producer(void *arg) {
    workload->produce();
    return NULL;
}

static double time_round(void) {
    uint64_t target_count = count_completed() + tasks_per_producer * n_producers,
             start = get_time_nsec(workload->clock);
    pthread_t threads[MAX_THREADS];

    for (unsigned i = 0; i < n_producers; i++)
        if (pthread_create(&threads[i], NULL, run_producer, NULL) != 0)
            errx(EXIT_FAILURE, "cannot start a producer");
    for (unsigned i = 0; i < n_producers; i++)
        pthread_join(threads[i], NULL);
    while (count_completed() < target_count)
        usleep(200);
    return (double)(get_time_nsec(workload->clock) - start) / (double)(tasks_per_producer * n_producers);
}

/* Doubles tasks_per_producer until a round takes ROUND_NSEC, which also warms up the pool. */
static void calibrate_round_size(void) {
    for (tasks_per_producer = FAN_OUT; tasks_per_producer * n_producers < MAX_TASKS;
         tasks_per_producer *= 2) {
        uint64_t start = get_time_nsec(CLOCK_MONOTONIC);

        time_round();
        if (get_time_nsec(CLOCK_MONOTONIC) - start >= ROUND_NSEC)
            return;
    }
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static unsigned parse_count(const char *text) {
    char *end;
    long n = strtol(text, &end, 10);

    if (*end || n < 1 || n > MAX_THREADS / 2)
        errx(EXIT_FAILURE, "%s: expected a number of threads from 1 to %d", text, MAX_THREADS / 2);
    return n;
}

int main(int argc, char **argv) {
    double results[ROUNDS];

    if (argc != 4)
        errx(EXIT_FAILURE, "usage: %s WORKLOAD PRODUCERS WORKERS", argv[0]);
    for (size_t i = 0; i < sizeof(workloads) / sizeof(workloads[0]); i++)
        if (strcmp(argv[1], workloads[i].name) == 0)
            workload = &workloads[i];
    if (!workload)
        errx(EXIT_FAILURE, "%s: no such workload", argv[1]);

    n_producers = parse_count(argv[2]);
    if (!backend_start(parse_count(argv[3]), workload->capacity))
        errx(EXIT_UNSUPPORTED, "this pool has no bounded queue");

    calibrate_round_size();
    for (unsigned i = 0; i < ROUNDS; i++)
        results[i] = time_round();
    backend_stop();

    qsort(results, ROUNDS, sizeof(results[0]), compare_doubles);
    printf("%.1f\n", results[ROUNDS / 2]);
    return 0;
}
