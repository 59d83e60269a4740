/* The pool's queue: either the user's, or the ring followed by a list of tasks that did not fit into it. */
#include <errno.h>

#include "pool.h"

uint64_t pool_queue_get_size(Executor *pool) {
    return ring_get_size(&pool->ring) + pool->listed.size;
}

static void append_to_overflow(Executor *pool, ExecutorTask *task) {
    task->next = NULL;
    if (pool->listed.overflow)
        pool->listed.overflow_last->next = task;
    else
        pool->listed.overflow = task;
    pool->listed.overflow_last = task;
    pool->listed.size++;
}

static bool remove_from_overflow(Executor *pool, ExecutorTask *task) {
    ExecutorTask *previous = NULL, **link = &pool->listed.overflow;

    for (; *link != task; link = &previous->next) {
        previous = *link;
        if (!previous)
            return false;
    }

    *link = task->next;
    if (pool->listed.overflow_last == task)
        pool->listed.overflow_last = previous;
    pool->listed.size--;
    return true;
}

/* Moves the overflow into the ring. The tail is closed for as long as there is any. */
int pool_queue_refill(Executor *pool, bool may_allocate) {
    while (pool->listed.overflow) {
        ExecutorTask *task = pool->listed.overflow;

        if (ring_extend(&pool->ring, may_allocate) < 0)
            return -ENOMEM;
        remove_from_overflow(pool, task);
        ring_push(&pool->ring, pool_make_task_job(task));
    }
    return 0;
}

/* Needs a closed tail. Cannot fail for an ExecutorTask. */
int pool_queue_push(Executor *pool, Job job) {
    bool is_task = job.function == pool_run_task;

    if (pool->config.queue) {
        pool->queue.push(job.arg, pool->config.userdata);
        pool->listed.size++;
    } else if (pool_queue_refill(pool, !is_task) >= 0 && ring_extend(&pool->ring, !is_task) >= 0)
        ring_push(&pool->ring, job);
    else if (is_task)
        append_to_overflow(pool, job.arg);
    else
        return -ENOMEM;
    return 0;
}

bool pool_queue_pop(Executor *pool, Job *ret_job) {
    if (pool->config.queue) {
        if (pool->listed.size == 0)
            return false;
        pool->listed.size--;
        *ret_job = pool_make_task_job(pool->queue.pop(pool->config.userdata));
        return true;
    }

    do {
        pool_queue_refill(pool, false);
        if (ring_pop(&pool->ring, ret_job))
            return true;
    } while (pool->listed.overflow);
    return false;
}

bool pool_queue_remove(Executor *pool, ExecutorTask *task) {
    if (pool->config.queue) {
        if (!pool->queue.remove(task, pool->config.userdata))
            return false;
        pool->listed.size--;
        return true;
    }

    ring_set_open(&pool->ring.head, false);
    return ring_remove(&pool->ring, pool_make_task_job(task)) || remove_from_overflow(pool, task);
}

/* Removes the job that discard-oldest displaces for `new_job`, if there is one. */
bool pool_queue_displace(Executor *pool, Job new_job, bool only_tasks, Job *ret_job) {
    if (pool->config.queue) {
        ExecutorTask *victim =
            pool->listed.size > 0 ? pool->queue.victim(new_job.arg, pool->config.userdata) : NULL;

        *ret_job = pool_make_task_job(victim);
        return victim && pool_queue_remove(pool, victim);
    }

    if (only_tasks && ring_peek(&pool->ring, ret_job) && ret_job->function != pool_run_task)
        return false;
    return pool_queue_pop(pool, ret_job);
}
