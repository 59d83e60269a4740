#include "start-marks.h"

#include <sys/param.h>

#include "base/timer.h"
#include "core/task.h"
#include "runner/handle/start-journal.h"

#define LOOKAHEAD_USEC (50 * USEC_PER_MSEC)
#define EXPIRY_USEC (250 * USEC_PER_MSEC)

/* A few short commands say little about the next ones, so the marks grow with the number of samples. */
#define SAMPLES_MIN 4
#define MARKS_PER_SAMPLE 4
#define MEAN_WEIGHT 8

/* Bound the memory of one prefetched job, and of a pool's together. */
#define JOB_BYTES_MAX (256U << 10)
#define PREFETCH_BYTES_MAX (4U << 20)

typedef enum MarkState {
    MARK_COMMITTING, /* `job` belongs to the thread that commits */
    MARK_READY,
    MARK_REFUSED, /* the store did not mark it; it stays listed so that it is not tried again */
    MARK_REVOKED, /* not listed; freed when `removal` has committed */
} MarkState;

struct StartMark {
    TAILQ_ENTRY(StartMark) link;
    StartMarks *marks;
    uint64_t task_id;
    uint64_t journal_id; /* the mark holds a reference to that journal */
    uint64_t halt_generation;
    uint64_t expiry_time;
    MarkState state;
    StoreChange insertion, removal;
    StoredJob job;
};

/* The store checks a task's halt group when it marks the task. That check is outdated once this changes. */
static _Atomic uint64_t halt_generation;

void start_marks_recheck_halt_groups(void) {
    halt_generation++;
}

/* A task that is cancelled without an attempt halts its group too. */
static void on_task_finished(Listener *listener, const Task *task, const TaskOutcome *outcome) {
    if (outcome->state == TASK_CANCELLED)
        start_marks_recheck_halt_groups();
}

void start_marks_subscribe(Listener *listener, Registry *registry) {
    *listener = (Listener){.on_task_finished = on_task_finished};
    registry_subscribe(registry, listener);
}

void start_marks_init(StartMarks *marks, Pool *pool) {
    *marks = (StartMarks){.pool = pool, .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&marks->list);
    pool->components.start_marks = marks;
}

void start_marks_clear(StartMarks *marks) {
    start_marks_revoke_all(marks->pool);
    timer_stop(&marks->expiry_timer);
}

void start_mark_free(StartMark *mark) {
    stored_job_clear(&mark->job);
    free(mark);
    start_journal_unref();
}

static int apply_removal(StoreChange *change, Db *db) {
    return store_clear_start_mark(db, CONTAINER_OF(change, StartMark, removal)->task_id);
}

static void on_removal_stored(LoopEvent *event) {
    start_mark_free(CONTAINER_OF(event, StartMark, removal.event));
}

void start_mark_revoke(StartMark *mark) {
    mark->state = MARK_REVOKED;
    mark->removal =
        (StoreChange){.event.dispatch = on_removal_stored, .apply = apply_removal, .retry_on_error = true};
    store_commit_deferred(mark->marks->pool->context->store, &mark->removal);
}

static StartMark *unlink_locked(StartMark *mark) {
    TAILQ_REMOVE(&mark->marks->list, mark, link);
    mark->marks->count--;
    return mark;
}

static StartMark *find_locked(StartMarks *marks, uint64_t task_id) {
    StartMark *mark = TAILQ_FIRST(&marks->list);
    while (mark && mark->task_id != task_id)
        mark = TAILQ_NEXT(mark, link);
    return mark;
}

static void revoke_expired_locked(StartMarks *marks, uint64_t time) {
    StartMark *mark, *next;
    TAILQ_FOREACH_SAFE(mark, &marks->list, link, next)
        if (mark->expiry_time <= time)
            start_mark_revoke(unlink_locked(mark));
}

void start_marks_revoke_all(Pool *pool) {
    StartMarks *marks = pool->components.start_marks;
    pthread_mutex_lock(&marks->lock);
    revoke_expired_locked(marks, USEC_INFINITY);
    pthread_mutex_unlock(&marks->lock);
}

void start_marks_revoke(Pool *pool, uint64_t task_id) {
    StartMarks *marks = pool->components.start_marks;
    pthread_mutex_lock(&marks->lock);
    StartMark *mark = find_locked(marks, task_id);
    if (mark)
        start_mark_revoke(unlink_locked(mark));
    pthread_mutex_unlock(&marks->lock);
}

bool start_marks_exist(Pool *pool) {
    StartMarks *marks = pool->components.start_marks;
    pthread_mutex_lock(&marks->lock);
    bool exist = marks->count > 0;
    pthread_mutex_unlock(&marks->lock);
    return exist;
}

static bool is_halt_check_outdated(const StartMark *mark) {
    return mark->job.spec.halt_group != 0 && mark->halt_generation != halt_generation;
}

StartMark *start_marks_take(Pool *pool, uint64_t task_id, StoredJob *job) {
    StartMarks *marks = pool->components.start_marks;
    pthread_mutex_lock(&marks->lock);
    StartMark *mark = find_locked(marks, task_id);
    if (!mark) {
        marks->has_miss = true;
    } else if (mark->state != MARK_READY) {
        start_mark_revoke(unlink_locked(TAKE_PTR(mark)));
    } else if (is_halt_check_outdated(mark)) {
        revoke_expired_locked(marks, USEC_INFINITY);
        mark = NULL;
    } else {
        *job = TAKE(unlink_locked(mark)->job, (StoredJob){});
    }
    pthread_mutex_unlock(&marks->lock);
    return mark;
}

static int on_expiry_timeout(sd_event_source *source, uint64_t usec, void *userdata) {
    StartMarks *marks = userdata;
    uint64_t now = now_usec(CLOCK_MONOTONIC), next_time = USEC_INFINITY;
    pthread_mutex_lock(&marks->lock);
    revoke_expired_locked(marks, now);
    const StartMark *mark;
    TAILQ_FOREACH(mark, &marks->list, link)
        next_time = MIN(next_time, mark->expiry_time);
    pthread_mutex_unlock(&marks->lock);

    if (next_time == USEC_INFINITY)
        timer_stop(&marks->expiry_timer);
    else
        timer_restart(source, next_time - now);
    return 0;
}

static uint64_t update_mean(uint64_t mean, uint64_t sample) {
    return mean == 0 ? sample : mean - mean / MEAN_WEIGHT + sample / MEAN_WEIGHT;
}

static int apply_insertion(StoreChange *change, Db *db) {
    StartMark *mark = CONTAINER_OF(change, StartMark, insertion);
    return store_set_start_mark(db, mark->task_id, mark->journal_id, JOB_BYTES_MAX, &mark->job);
}

static void on_insertion_stored(LoopEvent *event) {
    StartMark *mark = CONTAINER_OF(event, StartMark, insertion.event);
    StartMarks *marks = mark->marks;
    bool has_timer = marks->expiry_timer || timer_start(marks->pool->context->event, &marks->expiry_timer,
                                                        EXPIRY_USEC, on_expiry_timeout, marks) >= 0;

    pthread_mutex_lock(&marks->lock);
    if (mark->state == MARK_COMMITTING) {
        mark->state = mark->insertion.result > 0 ? MARK_READY : MARK_REFUSED;
        mark->expiry_time = deadline_after(EXPIRY_USEC);
        marks->mean_job_bytes = update_mean(
            marks->mean_job_bytes, mark->job.argv.size + task_spec_get_shared_bytes(&mark->job.spec));
        if (!has_timer)
            start_mark_revoke(unlink_locked(mark));
    }
    pthread_mutex_unlock(&marks->lock);
}

/* Returns NULL if memory or the journal is lacking; the task then starts as a long one does. */
static StartMark *submit_mark_locked(StartMarks *marks, uint64_t task_id) {
    const Context *context = marks->pool->context;
    _cleanup_free_ StartMark *mark = malloc(sizeof(StartMark));
    uint64_t journal_id;
    if (!mark || start_journal_ref(context->runners, &journal_id) < 0)
        return NULL;

    *mark = (StartMark){
        .marks = marks,
        .task_id = task_id,
        .journal_id = journal_id,
        .halt_generation = halt_generation,
        .expiry_time = USEC_INFINITY,
        .insertion = {.event.dispatch = on_insertion_stored, .apply = apply_insertion, .adds_work = true},
    };
    store_commit_deferred(context->store, &mark->insertion);
    marks->count++;
    return TAKE_PTR(mark);
}

/* The lock is held from the peek to the submission. So a thread that takes or removes one of these tasks
 * finds its mark, and whatever that thread submits commits after it. */
static void mark_next_locked(StartMarks *marks, size_t count, QueuePeek *peek) {
    uint64_t ids[START_MARKS_MAX];
    count = peek(marks->pool, ids, count);

    struct StartMarkList ordered = TAILQ_HEAD_INITIALIZER(ordered);
    size_t old_count = marks->count;
    for (size_t i = 0; i < count; i++) {
        StartMark *mark = find_locked(marks, ids[i]);
        if (mark)
            TAILQ_REMOVE(&marks->list, mark, link);
        else if (marks->count == START_MARKS_MAX || !(mark = submit_mark_locked(marks, ids[i])))
            break;
        TAILQ_INSERT_TAIL(&ordered, mark, link);
    }
    TAILQ_CONCAT(&marks->list, &ordered, link);
    if (marks->count > old_count)
        store_flush(marks->pool->context->store);
}

static size_t get_target_count_locked(const StartMarks *marks, const ExecutorStats *stats) {
    uint64_t per_thread = LOOKAHEAD_USEC / MAX(marks->mean_run_usec, 1);
    if (marks->sample_count < SAMPLES_MIN || per_thread < 2)
        return 0;
    uint64_t count = MIN(per_thread * stats->active_count, (uint64_t)marks->sample_count * MARKS_PER_SAMPLE);
    count = MIN(count, PREFETCH_BYTES_MAX / MAX(marks->mean_job_bytes, 1));
    return MIN(count, START_MARKS_MAX);
}

void start_marks_refill(Pool *pool, uint64_t run_usec, const ExecutorStats *stats, QueuePeek *peek) {
    StartMarks *marks = pool->components.start_marks;
    pthread_mutex_lock(&marks->lock);
    marks->mean_run_usec = update_mean(marks->sample_count > 0 ? marks->mean_run_usec : 0, run_usec);
    marks->sample_count =
        stats->queue_size == 0 || stats->paused ? 0 : MIN(marks->sample_count + 1, START_MARKS_MAX);

    size_t target_count = get_target_count_locked(marks, stats);
    bool is_low = marks->count <= target_count / 2 && marks->count < stats->queue_size;
    if (target_count > 0 && (TAKE(marks->has_miss, false) || is_low))
        mark_next_locked(marks, target_count, peek);
    pthread_mutex_unlock(&marks->lock);
}
