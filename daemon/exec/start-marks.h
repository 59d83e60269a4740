/* Start marks take the flush out from between two short tasks.
 *
 * No command starts before the store can tell that it may have. A mark says that of a task which is still
 * queued, and one flush marks about 50 ms of a pool's next work. A marked task keeps its position in the
 * queue, so pausing, cancelling and priorities treat it like any other. When a pool thread does take it, the
 * thread has the job already, and writes the start only to the journal of runner/handle/start-journal.h.
 *
 * A mark is revoked when its task leaves the queue in any other way, or is not used within 250 ms, so that a
 * power cut makes few tasks lost. Thread-safe. Locks are taken in this order: the executor's,
 * StartMarks.lock, the task queue's. */
#pragma once

#include "core/pool.h"
#include "store/task-job.h"

#define START_MARKS_MAX 512 /* for each pool */

typedef struct StartMark StartMark;

typedef struct StartMarks {
    Pool *pool;
    sd_event_source *expiry_timer; /* loop thread only */

    pthread_mutex_t lock;                      /* guards the following fields, and the marks in `list` */
    TAILQ_HEAD(StartMarkList, StartMark) list; /* roughly in the order of the queue */
    size_t count;
    bool has_miss;         /* a task was taken without a mark, so others have overtaken the marked ones */
    uint32_t sample_count; /* attempts since the queue was last empty */
    uint64_t mean_run_usec;
    uint64_t mean_job_bytes;
} StartMarks;

/* Loop thread only. */
void start_marks_init(StartMarks *marks, Pool *pool);
void start_marks_clear(StartMarks *marks);
void start_marks_subscribe(Listener *listener, Registry *registry);

/* Writes to `ids` up to `count` of the commands that would start next, in that order, and returns how many.
 * `count` is at most START_MARKS_MAX. */
typedef size_t QueuePeek(Pool *pool, uint64_t *ids, size_t count);

/* Call it after each command, once its result is submitted. If commands are short and the marks run low, it
 * marks more, and does not wait for the flush. */
void start_marks_refill(Pool *pool, uint64_t run_usec, const ExecutorStats *stats, QueuePeek *peek);

bool start_marks_exist(Pool *pool);

/* Call it for each command that a pool thread takes. If the task has a mark that is committed and valid, it
 * returns that, with the prefetched `job`. Otherwise it revokes any mark, and returns NULL. */
StartMark *start_marks_take(Pool *pool, uint64_t task_id, StoredJob *job);

/* For a mark from start_marks_take(): the first if the journal has the start, else the second. */
void start_mark_free(StartMark *mark);
void start_mark_revoke(StartMark *mark);

/* These drop the prefetched jobs, and submit the removal of the marks to the store before they return. */
void start_marks_revoke(Pool *pool, uint64_t task_id);
void start_marks_revoke_all(Pool *pool);

/* Invalidates the marks of all tasks with a halt group. Call it after submitting a change that may halt one.
 */
void start_marks_recheck_halt_groups(void);
