/* Moves a task that is already admitted into, out of and within its queue. Loop thread only. */
#pragma once

#include "core/task.h"

/* Bypasses QueueCapacity and RejectionPolicy. Abandons the task if it or its pool was asked to end. */
void task_enqueue(Task *task);

/* Takes a task out of its queue, which proves that it has not started. If this returns true, the caller holds
 * a reservation of the executor. */
bool task_dequeue(Task *task);

/* Only changes the task in memory. */
void task_set_priority(Task *task, int32_t priority);

/* Drops the task with its own or its pool's `end_cause`. With CAUSE_STOP a stored task is left for the next
 * daemon instead. */
void task_abandon(Task *task);
