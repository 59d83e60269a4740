/* The labels that clients retain. The loop thread changes the index, and purges consult it for each task, so
 * a retention also applies to a purge that started before it. Thread-safe. */
#pragma once

#include <bsd/sys/tree.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "store/task-query.h"

#define RETENTION_ALL_EXECUTORS ""
#define RETENTION_ALL_OWNERS ((uid_t)-1)

/* Embedded in its holder. The strings are borrowed. */
typedef struct RetentionEntry {
    const char *executor;
    const char *label; /* "" for the tasks without one */
    uid_t owner;
    uint64_t finished_after, after_id; /* it covers only the tasks above both */

    RB_ENTRY(RetentionEntry) link;
    uint64_t serial; /* orders equal entries */
} RetentionEntry;

typedef struct RetentionIndex {
    pthread_mutex_t lock; /* guards the fields below */
    RB_HEAD(RetentionTree, RetentionEntry) entries;
    uint64_t last_serial;
} RetentionIndex;

void retention_index_add(RetentionIndex *index, RetentionEntry *entry);
void retention_index_remove(RetentionIndex *index, RetentionEntry *entry);
void retention_index_move(RetentionIndex *index, RetentionEntry *entry, uint64_t finished_after,
                          uint64_t after_id);

/* The first is for what a label has besides its tasks: its counts and its parts. */
bool retention_index_covers(RetentionIndex *index, const char *executor, const char *label, uid_t owner);
bool retention_index_covers_task(RetentionIndex *index, const TaskSummary *task);
