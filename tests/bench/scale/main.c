/* Measures the cost of operations on a deep queue. See README.md. */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "service.h"

#define BATCH 10000
#define TASKS_PER_ROUND 200
#define ROUNDS 9
#define PAGE 100
#define LABEL "backlog"

typedef struct Cost {
    double seconds, cpu_seconds;
} Cost;

static char *const command[] = {"true", "a-file-name.txt", NULL};

static Cost read_clocks(void) {
    return (Cost){(double)now_usec(CLOCK_MONOTONIC) / 1e6, service_get_cpu_seconds()};
}

static Cost get_cost_since(Cost start) {
    Cost end = read_clocks();
    return (Cost){end.seconds - start.seconds, end.cpu_seconds - start.cpu_seconds};
}

static void print_cost(const char *name, Cost cost, double scale) {
    printf("%s %.1f\n%s-cpu %.1f\n", name, cost.seconds * scale, name, cost.cpu_seconds * scale);
    fflush(stdout);
}

static void on_submitted(const ExecutorReply *reply, void *userdata) {
    if (reply->error < 0 || reply->refusal < 0)
        errx(EXIT_FAILURE, "%s", reply->error < 0 ? reply->message : strerror(-reply->refusal));
}

/* Submits `count` tasks in batches of BATCH, with two calls in flight. */
static void submit_many(size_t count, const ExecutorTaskOptions *options) {
    static char *const *commands[BATCH];
    for (size_t i = 0; i < BATCH; i++)
        commands[i] = command;
    for (size_t done = 0; done < count; done += BATCH) {
        check_result(executor_client_submit_many(client, NULL, commands, MIN(count - done, BATCH), options,
                                                 executor_async(on_submitted, NULL)));
        check_result(executor_client_drain(client, 1));
    }
    check_result(executor_client_drain(client, 0));
}

static Cost time_submit_round(void) {
    Cost start = read_clocks();
    for (int i = 0; i < TASKS_PER_ROUND; i++)
        check_result(executor_client_submit(client, NULL, command, &(ExecutorTaskOptions){.label = "single"},
                                            executor_blocking(NULL)));
    Cost cost = get_cost_since(start);
    check_result(executor_client_cancel_tasks(client, &(ExecutorTaskFilter){.label = "single"},
                                              executor_blocking(NULL)));
    return cost;
}

/* Priority 1 puts these tasks ahead of the backlog. The round ends when the last one finishes. */
static Cost time_dispatch_round(void) {
    ExecutorReply *last;
    ExecutorTaskOptions high_priority = {.priority = 1};
    submit_many(TASKS_PER_ROUND - 1, &high_priority);
    check_result(executor_client_submit(client, NULL, command, &high_priority, executor_blocking(&last)));

    Cost start = read_clocks();
    check_result(executor_client_resume(client, NULL, executor_blocking(NULL)));
    check_result(executor_client_wait(client, last->id, EXECUTOR_CLIENT_FOREVER, executor_blocking(NULL)));
    Cost cost = get_cost_since(start);
    check_result(executor_client_pause(client, NULL, executor_blocking(NULL)));
    executor_reply_free(last);
    return cost;
}

static int compare_numbers(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static Cost get_median_cost(Cost (*round)(void)) {
    double seconds[ROUNDS], cpu_seconds[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        Cost cost = round();
        seconds[i] = cost.seconds;
        cpu_seconds[i] = cost.cpu_seconds;
    }
    qsort(seconds, ROUNDS, sizeof(double), compare_numbers);
    qsort(cpu_seconds, ROUNDS, sizeof(double), compare_numbers);
    return (Cost){seconds[ROUNDS / 2], cpu_seconds[ROUNDS / 2]};
}

static unsigned pop_digit(unsigned *number, unsigned base) {
    unsigned digit = *number % base;
    *number /= base;
    return digit;
}

/* Decodes `number` as one combination of filter keys. Returns false if it is past the last. */
static bool make_filter(unsigned number, size_t depth, ExecutorTaskFilter *filter) {
    static const char *const executors[] = {NULL, "default", "other"};
    static const char *const labels[] = {NULL, "", LABEL, "absent"};
    static const unsigned states[] = {0, EXECUTOR_TASKS_UNFINISHED, EXECUTOR_TASKS_UNSUCCESSFUL,
                                      EXECUTOR_TASKS_IN(EXECUTOR_TASK_FAILED)};
    *filter = (ExecutorTaskFilter){.limit = PAGE};
    filter->executor = executors[pop_digit(&number, ELEMENTSOF(executors))];
    filter->label = labels[pop_digit(&number, ELEMENTSOF(labels))];
    filter->states = states[pop_digit(&number, ELEMENTSOF(states))];
    filter->retried = (ExecutorRetried)pop_digit(&number, 3);
    filter->reverse = pop_digit(&number, 2);
    filter->by_finish = pop_digit(&number, 2);
    *(filter->reverse ? &filter->before_id : &filter->after_id) = pop_digit(&number, 2) * depth / 2;
    return number == 0;
}

static Cost time_page(const ExecutorTaskFilter *filter) {
    Cost start = read_clocks();
    check_result(executor_client_list_tasks(client, filter, executor_blocking(NULL)));
    return get_cost_since(start);
}

static Cost time_slowest_page(size_t depth) {
    Cost slowest = {};
    ExecutorTaskFilter filter;
    for (unsigned i = 0; make_filter(i, depth, &filter); i++) {
        /* The minimum of two samples, so that the maximum does not measure scheduling noise. */
        Cost first = time_page(&filter), second = time_page(&filter);
        slowest.seconds = MAX(slowest.seconds, MIN(first.seconds, second.seconds));
        slowest.cpu_seconds = MAX(slowest.cpu_seconds, MIN(first.cpu_seconds, second.cpu_seconds));
    }
    return slowest;
}

int main(int argc, char **argv) {
    size_t depth = argc > 1 ? strtoul(argv[1], NULL, 10) : 1000000;
    if (argc > 2 || depth == 0)
        errx(2, "usage: scale [DEPTH]");

    service_start();
    check_result(executor_client_configure(client, NULL, (char *[]){"HistoryLimit=infinity", NULL},
                                           executor_blocking(NULL)));
    check_result(executor_client_create(client, "other", NULL, executor_blocking(NULL)));
    check_result(executor_client_pause(client, NULL, executor_blocking(NULL)));
    print_cost("submit-empty-usec", get_median_cost(time_submit_round), 1e6 / TASKS_PER_ROUND);
    print_cost("dispatch-empty-usec", get_median_cost(time_dispatch_round), 1e6 / TASKS_PER_ROUND);

    double bytes = service_get_resident_bytes();
    Cost start = read_clocks();
    submit_many(depth, &(ExecutorTaskOptions){.label = LABEL, .environment = environ});
    Cost cost = get_cost_since(start);
    print_cost("submit-many-per-second", (Cost){1 / cost.seconds, 1 / cost.cpu_seconds}, (double)depth);
    printf("bytes-per-task %.1f\n", (service_get_resident_bytes() - bytes) / (double)depth);
    print_cost("submit-deep-usec", get_median_cost(time_submit_round), 1e6 / TASKS_PER_ROUND);
    print_cost("dispatch-deep-usec", get_median_cost(time_dispatch_round), 1e6 / TASKS_PER_ROUND);

    service_crash();
    start = (Cost){.seconds = (double)now_usec(CLOCK_MONOTONIC) / 1e6};
    service_start();
    print_cost("restart-msec", get_cost_since(start), 1e3);
    print_cost("page-queued-msec", time_slowest_page(depth), 1e3);

    start = read_clocks();
    check_result(executor_client_cancel_tasks(client, NULL, executor_blocking(NULL)));
    print_cost("cancel-all-msec", get_cost_since(start), 1e3);
    print_cost("page-finished-msec", time_slowest_page(depth), 1e3);

    start = read_clocks();
    check_result(executor_client_clean(client, NULL, executor_blocking(NULL)));
    print_cost("clean-all-msec", get_cost_since(start), 1e3);
    return EXIT_SUCCESS;
}
