/* executorctl metrics. Executor names and states are the only label values, and need no escaping. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "connection/reply.h"
#include "contract/settings.h"
#include "format/allocation.h"
#include "format/json-records.h"
#include "format/json.h"
#include "options/global-options.h"
#include "options/verb.h"
#include "selection/executors.h"

typedef struct ExecutorSample {
    const ExecutorInfo *info;
    ExecutorReply *reply; /* with the metrics */
} ExecutorSample;

typedef struct SampleList {
    ExecutorSample *items;
    size_t count;
} SampleList;

#define SAMPLE_FOREACH(sample, samples)                                                                      \
    for (const ExecutorSample *(sample) = (samples)->items; (sample) < (samples)->items + (samples)->count;  \
         (sample)++)

static void sample_list_clear(SampleList *samples) {
    SAMPLE_FOREACH(sample, samples)
    executor_reply_free(sample->reply);
    free(samples->items);
}

static void print_family(const char *name, const char *type, const char *help) {
    printf("# HELP executord_%s %s.\n# TYPE executord_%s %s\n", name, help, name, type);
}

/* A negative entry of `values` is printed as +Inf. */
static void print_scalar_metrics(const SampleList *samples) {
    static const struct {
        const char *name, *type, *help;
    } families[] = {
        {"workers", "gauge", "Workers in the pool"},
        {"workers_active", "gauge", "Workers that have a task"},
        {"workers_largest", "gauge", "The most workers that the pool has had"},
        {"workers_core", "gauge", "The setting CorePoolSize"},
        {"workers_maximum", "gauge", "The setting MaximumPoolSize"},
        {"tasks_queued", "gauge", "Tasks in the queue"},
        {"tasks_waiting", "gauge", "Tasks that wait for a time or another task"},
        {"queue_capacity", "gauge", "The setting QueueCapacity"},
        {"paused", "gauge", "Whether the executor is paused"},
        {"accepting", "gauge", "Whether the executor takes new tasks"},
        {"attempts_total", "counter", "Attempts that a worker has finished"},
        {"tasks_rejected_total", "counter", "Tasks that met the rejection policy"},
    };
    for (size_t i = 0; i < ELEMENTSOF(families); i++) {
        print_family(families[i].name, families[i].type, families[i].help);
        SAMPLE_FOREACH(sample, samples) {
            const ExecutorInfo *info = sample->info;
            uint64_t capacity = info->settings[SETTING_QUEUE_CAPACITY].number;
            const double values[ELEMENTSOF(families)] = {
                info->pool_size,
                info->active_count,
                info->largest_pool_size,
                (double)info->settings[SETTING_CORE_POOL_SIZE].number,
                (double)info->settings[SETTING_MAXIMUM_POOL_SIZE].number,
                info->queue_size,
                info->waiting_count,
                capacity == UINT32_MAX ? -1 : (double)capacity,
                info->paused,
                strcmp(info->run_state, "RUNNING") == 0,
                (double)info->completed_task_count,
                (double)info->rejected_count,
            };
            printf("executord_%s{executor=\"%s\"} ", families[i].name, info->name);
            if (values[i] < 0)
                puts("+Inf");
            else
                printf("%.0f\n", values[i]);
        }
    }
}

static void print_finished_counts(const SampleList *samples) {
    print_family("tasks_finished_total", "counter", "Tasks that have ended, by their final state");
    SAMPLE_FOREACH(sample, samples)
    for (ExecutorTaskState state = EXECUTOR_TASK_SUCCEEDED; state < EXECUTOR_TASK_STATE_COUNT; state++)
        printf("executord_tasks_finished_total{executor=\"%s\",state=\"%s\"} %" PRIu64 "\n",
               sample->info->name, executor_task_state_name(state), sample->reply->metrics->finished[state]);
}

static void print_histogram(const char *name, const ExecutorSample *sample, ExecutorNumbers buckets,
                            uint64_t sum) {
    ExecutorNumbers bounds = sample->reply->metrics->bucket_bounds_usec;
    const char *executor = sample->info->name;
    uint64_t count = 0;
    for (size_t i = 0; i < buckets.count; i++) {
        char bound[32] = "+Inf";
        if (i < bounds.count)
            snprintf(bound, sizeof(bound), "%.15g", (double)bounds.values[i] / USEC_PER_SEC);
        count += buckets.values[i];
        printf("executord_%s_bucket{executor=\"%s\",le=\"%s\"} %" PRIu64 "\n", name, executor, bound, count);
    }
    printf("executord_%s_sum{executor=\"%s\"} %.6f\n", name, executor, (double)sum / USEC_PER_SEC);
    printf("executord_%s_count{executor=\"%s\"} %" PRIu64 "\n", name, executor, count);
}

static void print_histograms(const SampleList *samples) {
    print_family("queue_wait_seconds", "histogram", "How long attempts were queued before they started");
    SAMPLE_FOREACH(sample, samples)
    print_histogram("queue_wait_seconds", sample, sample->reply->metrics->queue_wait_buckets,
                    sample->reply->metrics->queue_wait_sum_usec);
    print_family("run_time_seconds", "histogram", "How long attempts ran");
    SAMPLE_FOREACH(sample, samples)
    print_histogram("run_time_seconds", sample, sample->reply->metrics->run_time_buckets,
                    sample->reply->metrics->run_time_sum_usec);
}

static json_object *json_from_numbers(ExecutorNumbers numbers) {
    json_object *array = json_new_array();
    for (size_t i = 0; i < numbers.count; i++)
        json_append(array, json_from_uint64(numbers.values[i]));
    return array;
}

static void print_json(const SampleList *samples) {
    JsonStream stream = {};
    SAMPLE_FOREACH(sample, samples) {
        const ExecutorMetrics *metrics = sample->reply->metrics;
        json_object *object = json_from_executor(sample->info);
        json_set(object, "Finished", json_from_state_counts(metrics->finished));
        json_set(object, "BucketBoundsUSec", json_from_numbers(metrics->bucket_bounds_usec));
        json_set(object, "QueueWaitBuckets", json_from_numbers(metrics->queue_wait_buckets));
        json_set(object, "QueueWaitSumUSec", json_from_uint64(metrics->queue_wait_sum_usec));
        json_set(object, "RunTimeBuckets", json_from_numbers(metrics->run_time_buckets));
        json_stream_add(&stream,
                        json_set(object, "RunTimeSumUSec", json_from_uint64(metrics->run_time_sum_usec)));
    }
    json_stream_end(&stream);
}

static int print_metrics(ExecutorClient *client, char **arguments) {
    _cleanup_reply_ ExecutorReply *all = NULL;
    int r = get_selected_executors(client, arguments[0], &all);
    if (r != 0)
        return r;

    _cleanup_(sample_list_clear)
        SampleList samples = {check_alloc(calloc(all->count + 1, sizeof(ExecutorSample)))};
    for (const ExecutorInfo *info = all->executors; info < all->executors + all->count; info++) {
        ExecutorReply *reply;
        r = executor_client_get_metrics(client, info->name, executor_blocking(&reply));
        if (r == 0)
            samples.items[samples.count++] = (ExecutorSample){info, reply};
        else if (r != -ENXIO) /* -ENXIO: the executor was removed after the listing. */
            return r;
    }

    if (global.json) {
        print_json(&samples);
        return 0;
    }
    print_scalar_metrics(&samples);
    print_finished_counts(&samples);
    print_histograms(&samples);
    return 0;
}

const Verb verb_metrics = {
    .name = "metrics",
    .arguments = "[NAME]",
    .summary = "Print counters and histograms in Prometheus's text format",
    .details = "Of every executor, unless one is named. They start from zero with the daemon.\n",
    .examples = "executorctl metrics builds\n"
                "executorctl metrics >executord.new && mv executord.new executord.prom\n",
    .maximum_arguments = 1,
    .run = print_metrics,
};
