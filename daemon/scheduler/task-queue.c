#include "task-queue.h"

#include <search.h>

#include "core/task.h"
#include "exec/start-marks.h"

static uint64_t get_rank_within_id(const Task *task) {
    return task->extension && task_is_call(task) ? task->extension->call_serial : UINT64_MAX;
}

static int compare_age(const Task *a, const Task *b) {
    return COMPARE(a->id, b->id) ?: COMPARE(get_rank_within_id(a), get_rank_within_id(b));
}

static int compare_positions(const Task *a, const Task *b) {
    return COMPARE(b->priority, a->priority) ?: COMPARE(a->owner->uid, b->owner->uid) ?: compare_age(a, b);
}

RB_GENERATE_INTERNAL(QueueTree, Task, in_queue, compare_positions, __attribute__((unused)) static)

static TaskQueue *get_queue(void *pool) {
    return ((Pool *)pool)->components.queue;
}

void task_queue_init(TaskQueue *queue, Pool *pool) {
    *queue = (TaskQueue){.lock = PTHREAD_MUTEX_INITIALIZER};
    pool->components.queue = queue;
}

/* Returns the oldest task of `uid` at `priority`, or else the next task in queue order. */
static Task *find_first_from(TaskQueue *queue, int32_t priority, uid_t uid) {
    Account owner = {.uid = uid};
    Task key = {.priority = priority, .owner = &owner};
    return RB_NFIND(QueueTree, &queue->tasks, &key);
}

static int compare_owner_and_age(const void *left, const void *right) {
    const Task *a = left, *b = right;
    return COMPARE(a->owner->uid, b->owner->uid) ?: compare_age(a, b);
}

static void skip_free(void *task) {
}

/* Returns false, and leaves no index, if memory has run out. */
static bool index_by_age(TaskQueue *queue, Task *task) {
    if (tsearch(task, &queue->by_age, compare_owner_and_age))
        return true;
    tdestroy(TAKE_PTR(queue->by_age), skip_free);
    return false;
}

static void push_task(ExecutorTask *work, void *pool) {
    Task *task = task_from_work(work);
    pthread_mutex_lock(&get_queue(pool)->lock);
    RB_INSERT(QueueTree, &get_queue(pool)->tasks, task);
    pthread_mutex_unlock(&get_queue(pool)->lock);
    task->is_queued = true;
    if (get_queue(pool)->by_age)
        index_by_age(get_queue(pool), task);
}

static void mark_dequeued(TaskQueue *queue, Task *task) {
    tdelete(task, &queue->by_age, compare_owner_and_age);
    task->is_queued = false;
}

static bool remove_task(ExecutorTask *work, void *pool) {
    Task *task = task_from_work(work);
    if (!task->is_queued)
        return false;
    TaskQueue *queue = get_queue(pool);
    pthread_mutex_lock(&queue->lock);
    RB_REMOVE(QueueTree, &queue->tasks, task);
    pthread_mutex_unlock(&queue->lock);
    mark_dequeued(queue, task);
    if (!task->is_request)
        start_marks_revoke(pool, task->id);
    return true;
}

static Task *unlink_next_locked(TaskQueue *queue) {
    Task *first = RB_MIN(QueueTree, &queue->tasks);
    Task *next_user = find_first_from(queue, first->priority, queue->last_served_uid + 1);
    Task *task = next_user && next_user->priority == first->priority ? next_user : first;

    queue->last_served_uid = task->owner->uid;
    RB_REMOVE(QueueTree, &queue->tasks, task);
    return task;
}

static ExecutorTask *pop_task(void *pool) {
    TaskQueue *queue = get_queue(pool);
    pthread_mutex_lock(&queue->lock);
    Task *task = unlink_next_locked(queue);
    pthread_mutex_unlock(&queue->lock);
    mark_dequeued(queue, task);
    return &task->work;
}

/* It takes the tasks and puts them back, so that the order is defined in one place. */
size_t task_queue_peek(Pool *pool, uint64_t *ids, size_t count) {
    TaskQueue *queue = get_queue(pool);
    Task *tasks[START_MARKS_MAX];
    size_t task_count = 0, id_count = 0;

    pthread_mutex_lock(&queue->lock);
    uid_t last_served_uid = queue->last_served_uid;
    while (task_count < count && !RB_EMPTY(&queue->tasks))
        tasks[task_count++] = unlink_next_locked(queue);
    for (size_t i = 0; i < task_count; i++) {
        RB_INSERT(QueueTree, &queue->tasks, tasks[i]);
        if (!tasks[i]->is_request && !task_is_adopted(tasks[i]))
            ids[id_count++] = tasks[i]->id;
    }
    queue->last_served_uid = last_served_uid;
    pthread_mutex_unlock(&queue->lock);
    return id_count;
}

typedef struct VictimSearch {
    const Account *owner;
    Task *oldest;
} VictimSearch;

/* A tfind() comparator that never matches, and descends past the owner's oldest task. */
static int visit_candidate(const void *key, const void *node) {
    VictimSearch *search = (VictimSearch *)key;
    Task *task = (Task *)node;
    if (task->owner == search->owner && (!search->oldest || compare_age(task, search->oldest) < 0))
        search->oldest = task;
    return COMPARE(search->owner->uid, task->owner->uid) ?: -1;
}

/* Returns the oldest task of the owner of `new_task`, at any priority. */
static ExecutorTask *select_victim(ExecutorTask *new_task, void *pool) {
    TaskQueue *queue = get_queue(pool);
    VictimSearch search = {.owner = task_from_work(new_task)->owner};

    if (queue->by_age) {
        tfind(&search, &queue->by_age, visit_candidate);
    } else {
        bool has_memory = true;
        Task *task;
        pthread_mutex_lock(&queue->lock);
        RB_FOREACH(task, QueueTree, &queue->tasks) {
            visit_candidate(&search, task);
            has_memory = has_memory && index_by_age(queue, task);
        }
        pthread_mutex_unlock(&queue->lock);
    }
    return search.oldest ? &search.oldest->work : NULL;
}

const ExecutorQueue task_queue_operations = {
    .push = push_task, .pop = pop_task, .remove = remove_task, .victim = select_victim};
