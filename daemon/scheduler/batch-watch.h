/* Waits until a batch has finished: nothing in it is unfinished, and its input is complete or abandoned.
 *
 * A task does not know its label, so this waits for one busy part or unfinished task at a time, and asks the
 * store after each. Loop thread only. */
#pragma once

#include "core/registry.h"
#include "store/batch-summary.h"

typedef enum BatchResult {
    BATCH_SUCCEEDED,
    BATCH_FAILED, /* an item or task did not succeed, or the input was abandoned */
    BATCH_MISSING,
} BatchResult;

/* Embedded in the waiting object. Zero-initialize it. */
typedef struct BatchWatch BatchWatch;
struct BatchWatch {
    BatchResult result;
    const BatchSummary *summary; /* only during `on_finished` */

    Registry *registry;
    uid_t owner;
    char *label;
    void (*on_finished)(BatchWatch *watch);
    Waiter waiter;
    struct BatchQuery *query;
};

/* Calls `on_finished` once, never within this call, with the watch stopped. */
int batch_watch_start(BatchWatch *watch, Registry *registry, uid_t owner, const char *label,
                      void (*on_finished)(BatchWatch *watch), Error *error);

/* Does nothing if the watch is stopped. */
void batch_watch_stop(BatchWatch *watch);
