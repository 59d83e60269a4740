#include "enqueue.h"

#include "basic/clock.h"

void task_abandon(Task *task) {
    TaskCause cause = task->end_cause ?: task->pool->end_cause;
    if (cause != CAUSE_STOP || task_is_call(task))
        task_drop(task, cause);
}

void task_enqueue(Task *task) {
    Executor *executor = task->pool->executor;
    task->enqueue_time = now_usec(CLOCK_MONOTONIC);
    if (task->end_cause || executor_reserve(executor) < 0 || executor_publish(executor, &task->work, 0) < 0)
        task_abandon(task);
}

bool task_dequeue(Task *task) {
    Executor *executor = task->pool->executor;
    if (task->location != LOCATION_POOL || task_is_adopted(task) || executor_reserve(executor) < 0)
        return false;
    if (executor_remove(executor, &task->work) > 0)
        return true;
    executor_unreserve(executor);
    return false;
}

static void assign_priority(ExecutorTask *work, void *priority) {
    task_from_work(work)->priority = *(const int32_t *)priority;
}

void task_set_priority(Task *task, int32_t priority) {
    executor_requeue(task->pool->executor, &task->work, assign_priority, &priority);
}
