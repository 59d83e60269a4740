/* Counts the primes below a million on a pool.   cc pool.c $(pkg-config --cflags --libs executor) */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <executor.h>

#define N_RANGES 100
#define RANGE_SIZE 10000

typedef struct Range {
    unsigned first, n_primes;
    ExecutorFuture *future;
} Range;

static void check_result(int r, const char *action) {
    if (r < 0)
        errx(EXIT_FAILURE, "cannot %s: %s", action, strerror(-r));
}

static bool is_prime(unsigned n) {
    for (unsigned divisor = 2; divisor * divisor <= n; divisor++)
        if (n % divisor == 0)
            return false;
    return n >= 2;
}

static void *count_primes(void *arg) {
    Range *range = arg;

    for (unsigned n = range->first; n < range->first + RANGE_SIZE && !executor_interrupted(); n++)
        range->n_primes += is_prime(n);
    return &range->n_primes;
}

int main(void) {
    Range ranges[N_RANGES];
    ExecutorConfig config;
    Executor *executor;
    unsigned total = 0;

    /* Two threads, and up to four while eight tasks are waiting. Beyond that, the submitter waits. */
    executor_config_init(&config);
    config.core_pool_size = 2;
    config.maximum_pool_size = 4;
    config.queue_capacity = 8;
    config.rejection_policy = EXECUTOR_POLICY_BLOCK;
    config.thread_name = "primes";
    check_result(executor_new(&config, &executor), "create a pool");

    for (unsigned i = 0; i < N_RANGES; i++) {
        ranges[i] = (Range){.first = i * RANGE_SIZE};
        check_result(executor_submit(executor, count_primes, &ranges[i], &ranges[i].future), "submit");
    }

    for (unsigned i = 0; i < N_RANGES; i++) {
        void *result;

        check_result(executor_future_wait(ranges[i].future, EXECUTOR_FOREVER, &result), "get a result");
        total += *(unsigned *)result;
        executor_future_free(ranges[i].future);
    }

    executor_free(executor);
    printf("%u primes\n", total);
    return 0;
}
