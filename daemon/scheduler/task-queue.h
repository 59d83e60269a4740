/* The order in which an executor's tasks start: by priority, then round-robin among users, then by age. */
#pragma once

#include "core/pool.h"

/* Under the executor's lock. `tasks` and `last_served_uid` are also under `lock`, for task_queue_peek(). */
typedef struct TaskQueue {
    pthread_mutex_t lock;
    RB_HEAD(QueueTree, Task) tasks;
    void *by_age; /* a tsearch() tree of the same tasks; NULL until a task must be displaced */
    uid_t last_served_uid;
} TaskQueue;

void task_queue_init(TaskQueue *queue, Pool *pool);

/* A QueuePeek; see exec/start-marks.h. Thread-safe. */
size_t task_queue_peek(Pool *pool, uint64_t *ids, size_t count);

/* Their userdata is the Pool. Removing a task revokes its start mark. */
extern const ExecutorQueue task_queue_operations;
