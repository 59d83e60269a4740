/* The table of batches that `batches` and `top` print, and the values that it shares with `status`. */
#pragma once

#include <json-c/json_object.h>

#include "basic/units.h"
#include "executor-client.h"
#include "format/terminal.h"

typedef struct BatchRow {
    const ExecutorBatchInfo *batch;
    char **executors; /* those of its parts; without a part, that of its newest task */
} BatchRow;

/* Zero-initialize it, and clear it with batch_list_clear(). */
typedef struct BatchList {
    ExecutorReply *reply;
    BatchRow *rows;
    size_t count;
} BatchList;

/* Lists the batches of `executor` (NULL for all), oldest first. These return a status. */
int batch_list_fetch(BatchList *list, ExecutorClient *client, const char *executor, bool only_unfinished);
int batch_list_fetch_label(BatchList *list, ExecutorClient *client, const char *label);
void batch_list_clear(BatchList *list);

/* Prints the first `count` rows, without the least important columns if the terminal is narrow. */
void print_batch_table(const BatchList *list, size_t count);

json_object *json_from_batch_row(const BatchRow *row);
json_object *json_from_batch_list(const BatchList *list);

/* "running", "queued", "waiting", "reading", "succeeded", "failed", "cancelled" or "incomplete". */
const char *batch_get_state_name(const ExecutorBatchInfo *batch);
Colour batch_get_colour(const ExecutorBatchInfo *batch);

/* These return `out`, which is empty if the value is not known. A finished batch has its mean rate. */
char *format_batch_rate(char out[static UNITS_TEXT_MAX], const ExecutorBatchInfo *batch);
char *format_batch_time_left(char out[static UNITS_TEXT_MAX], const ExecutorBatchInfo *batch);

/* A bar of `bar_width` columns and the percentage; and the executors, separated by commas. The caller frees
 * the result. */
char *format_batch_progress(const ExecutorBatchInfo *batch, size_t bar_width);
char *format_batch_executors(const BatchRow *row);
