#include "writer.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/param.h>

#include "basic/clock.h"

#define CHANGES_PER_TRANSACTION 8192
#define POLL_INTERVAL_USEC (2 * USEC_PER_MSEC)
#define POLL_DURATION_USEC (20 * USEC_PER_MSEC)
#define RETRY_USEC (250 * USEC_PER_MSEC)
#define MAINTENANCE_DELAY_USEC (2 * USEC_PER_SEC)

struct StoreWriter {
    LoopQueue *loop_queue;
    pthread_t thread;

    /* These belong to the thread that has set `is_writing`. */
    Committer *committer;
    LoopEventList batch; /* between transactions, the failed changes with `retry_on_error` */

    pthread_mutex_t lock; /* guards the following fields */
    pthread_cond_t wakeup;
    LoopEventList pending;
    uint64_t commit_deadline; /* for `pending`: 0 unless all are deferred, and USEC_INFINITY if it is empty */
    bool is_position_reserved;
    LoopEvent *reserved_after; /* the change before the reserved position; NULL for the head of `pending` */
    bool is_writing;
    uint64_t maintenance_deadline; /* when to retry `batch`, or to call committer_run_maintenance() */
    bool has_followups;            /* in a change since the last transaction */
    uint64_t polling_deadline;
    bool is_polling; /* the thread will check `pending` within POLL_INTERVAL_USEC without a wakeup */
    bool is_stopping;
};

typedef struct SynchronousChange {
    StoreChange change;
    StoreChange *inner;
    sem_t done;
} SynchronousChange;

/* Reports the result of each change in `batch`. If `result` is negative, those with `retry_on_error` remain
 * in it. */
static void complete_changes(StoreWriter *writer, LoopEventList *batch, int result) {
    LoopEventList all = STAILQ_HEAD_INITIALIZER(all), completed = STAILQ_HEAD_INITIALIZER(completed);
    STAILQ_CONCAT(&all, batch);

    LoopEvent *event, *next;
    STAILQ_FOREACH_SAFE(event, &all, link, next) {
        StoreChange *change = store_change_from_event(event);
        if (result < 0)
            change->result = result;

        if (result < 0 && change->retry_on_error)
            STAILQ_INSERT_TAIL(batch, event, link);
        else if (change->is_synchronous)
            sem_post(&CONTAINER_OF(change, SynchronousChange, change)->done);
        else
            STAILQ_INSERT_TAIL(&completed, event, link);
    }
    if (!STAILQ_EMPTY(&completed))
        loop_queue_post_all(writer->loop_queue, &completed);
}

static bool may_write(const StoreWriter *writer) {
    return !writer->is_writing && !writer->is_position_reserved && !writer->is_stopping;
}

/* Called and returns with the lock held. */
static void write_pending(StoreWriter *writer) {
    for (unsigned i = 0; i < CHANGES_PER_TRANSACTION && !STAILQ_EMPTY(&writer->pending); i++) {
        LoopEvent *event = STAILQ_FIRST(&writer->pending);
        STAILQ_REMOVE_HEAD(&writer->pending, link);
        STAILQ_INSERT_TAIL(&writer->batch, event, link);
    }
    writer->commit_deadline = STAILQ_EMPTY(&writer->pending) ? USEC_INFINITY : 0;
    writer->is_writing = true;
    pthread_mutex_unlock(&writer->lock);

    bool is_maintenance = STAILQ_EMPTY(&writer->batch);
    bool is_clean = is_maintenance && committer_run_maintenance(writer->committer);
    if (!is_maintenance)
        complete_changes(writer, &writer->batch, committer_commit_batch(writer->committer, &writer->batch));

    pthread_mutex_lock(&writer->lock);
    writer->is_writing = false;
    writer->maintenance_deadline =
        is_clean ? USEC_INFINITY
                 : deadline_after(STAILQ_EMPTY(&writer->batch) ? MAINTENANCE_DELAY_USEC : RETRY_USEC);
    if (!is_maintenance)
        writer->polling_deadline = writer->has_followups ? deadline_after(POLL_DURATION_USEC) : 0;
    writer->has_followups = false;
}

void store_writer_submit(StoreWriter *writer, StoreChange *change) {
    pthread_mutex_lock(&writer->lock);
    STAILQ_INSERT_TAIL(&writer->pending, &change->event, link);
    writer->commit_deadline = 0;
    writer->has_followups |= change->has_followup;
    bool needs_wakeup = !(change->has_followup && writer->is_polling);
    pthread_mutex_unlock(&writer->lock);
    if (needs_wakeup)
        pthread_cond_signal(&writer->wakeup);
}

void store_writer_submit_deferred(StoreWriter *writer, StoreChange *change) {
    pthread_mutex_lock(&writer->lock);
    STAILQ_INSERT_TAIL(&writer->pending, &change->event, link);
    bool is_first = writer->commit_deadline == USEC_INFINITY;
    if (is_first)
        writer->commit_deadline = deadline_after(CHANGE_DEFERRAL_USEC);
    pthread_mutex_unlock(&writer->lock);
    if (is_first)
        pthread_cond_signal(&writer->wakeup);
}

void store_writer_flush(StoreWriter *writer) {
    pthread_mutex_lock(&writer->lock);
    if (!STAILQ_EMPTY(&writer->pending))
        writer->commit_deadline = 0;
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_signal(&writer->wakeup);
}

static int apply_inner(StoreChange *change, Db *db) {
    StoreChange *inner = CONTAINER_OF(change, SynchronousChange, change)->inner;
    return inner->apply(inner, db);
}

int store_writer_submit_and_wait(StoreWriter *writer, StoreChange *change) {
    SynchronousChange synchronous = {
        .change = {.apply = apply_inner, .adds_work = change->adds_work, .is_synchronous = true},
        .inner = change,
    };
    sem_init(&synchronous.done, 0, 0);

    pthread_mutex_lock(&writer->lock);
    STAILQ_INSERT_TAIL(&writer->pending, &synchronous.change.event, link);
    writer->commit_deadline = 0;
    if (writer->is_polling && may_write(writer))
        write_pending(writer);
    bool needs_wakeup = !STAILQ_EMPTY(&writer->pending) || !writer->is_polling || writer->is_stopping;
    pthread_mutex_unlock(&writer->lock);
    if (needs_wakeup)
        pthread_cond_signal(&writer->wakeup);

    TEMP_FAILURE_RETRY(sem_wait(&synchronous.done));
    sem_destroy(&synchronous.done);
    return synchronous.change.result;
}

void store_writer_reserve_position(StoreWriter *writer) {
    pthread_mutex_lock(&writer->lock);
    writer->is_position_reserved = true;
    writer->reserved_after = STAILQ_LAST(&writer->pending, LoopEvent, link);
    pthread_mutex_unlock(&writer->lock);
}

void store_writer_submit_reserved(StoreWriter *writer, StoreChange *change) {
    pthread_mutex_lock(&writer->lock);
    if (change && writer->reserved_after)
        STAILQ_INSERT_AFTER(&writer->pending, writer->reserved_after, &change->event, link);
    else if (change)
        STAILQ_INSERT_HEAD(&writer->pending, &change->event, link);
    if (change)
        writer->commit_deadline = 0;
    writer->is_position_reserved = false;
    bool has_work = !STAILQ_EMPTY(&writer->pending);
    pthread_mutex_unlock(&writer->lock);
    if (has_work)
        pthread_cond_signal(&writer->wakeup);
}

static void sleep_until(StoreWriter *writer, uint64_t deadline) {
    struct timespec until = timespec_from_usec(deadline);
    if (deadline == USEC_INFINITY)
        pthread_cond_wait(&writer->wakeup, &writer->lock);
    else
        pthread_cond_clockwait(&writer->wakeup, &writer->lock, CLOCK_MONOTONIC, &until);
}

static void *run_writer_thread(void *userdata) {
    StoreWriter *writer = userdata;
    pthread_setname_np(pthread_self(), "store-writer");

    pthread_mutex_lock(&writer->lock);
    writer->maintenance_deadline = deadline_after(MAINTENANCE_DELAY_USEC);
    while (!writer->is_stopping || writer->is_writing) {
        uint64_t now = now_usec(CLOCK_MONOTONIC);
        uint64_t deadline = MIN(writer->maintenance_deadline, writer->commit_deadline);
        writer->is_polling = now < writer->polling_deadline;
        if (may_write(writer) && now >= deadline)
            write_pending(writer);
        else
            sleep_until(writer, writer->is_polling || writer->is_writing || now >= deadline
                                    ? now + POLL_INTERVAL_USEC
                                    : deadline);
    }
    pthread_mutex_unlock(&writer->lock);
    committer_checkpoint(writer->committer);
    return NULL;
}

int store_writer_start(Committer *committer, LoopQueue *loop_queue, StoreWriter **ret) {
    _cleanup_free_ StoreWriter *writer = malloc(sizeof(*writer));
    if (!writer)
        return -ENOMEM;
    *writer = (StoreWriter){
        .loop_queue = loop_queue,
        .committer = committer,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .commit_deadline = USEC_INFINITY,
        .wakeup = PTHREAD_COND_INITIALIZER,
    };
    STAILQ_INIT(&writer->pending);
    STAILQ_INIT(&writer->batch);

    int r = -pthread_create(&writer->thread, NULL, run_writer_thread, writer);
    if (r >= 0)
        *ret = TAKE_PTR(writer);
    return r;
}

void store_writer_stop(StoreWriter *writer) {
    pthread_mutex_lock(&writer->lock);
    writer->is_stopping = true;
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_signal(&writer->wakeup);
    pthread_join(writer->thread, NULL);
}
