/* Samples and renders the frame that `executorctl top` shows. */
#pragma once

#include "batch-table.h"
#include "contract/names.h"
#include "executor-client.h"

#define TREND_SAMPLES 120

/* The recent samples of one executor. */
typedef struct Trend {
    char name[NAME_BYTES_MAX + 1];
    uint32_t depths[TREND_SAMPLES]; /* of the queue, the newest last */
    size_t depth_count;
    uint64_t completed, time;
    double rate; /* attempts a second, between the last two samples */
} Trend;

/* Zero-initialize it before the first sample. */
typedef struct View {
    ExecutorReply *executors, *running;
    BatchList batches; /* the unfinished ones */
    Trend *trends;     /* one for each executor, in the same order */
} View;

/* Samples the executor `name`, or if NULL those that -e selects. Returns a status. */
int view_sample(View *view, ExecutorClient *client, const char *name);

/* Prints at most `rows` lines. */
void view_print(const View *view, size_t rows);
void view_print_json(const View *view);

void view_clear(View *view);
