/* A pool thread's warm worker. Its runner starts and terminates the process; requests go directly to the
 * process. */
#pragma once

#include "attempt.h"
#include "worker-channel.h"
#include "worker-output.h"
#include "worker-starts.h"

/* The samples that worker_poll_start() has taken since `start_time`. */
typedef struct StartWindow {
    uint64_t start_time;
    unsigned sample_count, running_count, polling_count;
    unsigned unknown_count; /* consecutive */
} StartWindow;

typedef struct Worker {
    Pool *pool;
    LIST_ENTRY(Worker) link; /* under Pool.lock */
    uint64_t check_time;     /* under Pool.lock; the start time of the last check that it passed */
    atomic_bool has_started; /* the process has waited for a request, or read one */
    const EffectiveSettings *trial_settings; /* only for a trial worker, which belongs to no pool thread */

    /* Guards the fields below. Its pool thread holds it, or a check while that thread does not use the
     * worker. Take it before Pool.lock; with Pool.lock held, only try it. */
    pthread_mutex_t lock;
    uint32_t slot_number; /* 0 until it first starts */
    Runner *runner;
    uint64_t job_id;
    bool is_running;
    bool has_launcher;
    WorkerChannel channel;
    WorkerOutput output;
    StartPermit permit;
    uint64_t grace_usec;
    uint64_t launch_time;
    StartWindow window;
    uint64_t served_count;
    const Account *last_user; /* the owner of its last request */
    bool was_shared;          /* it has answered more than one user */
    bool needs_replacement;
    bool should_yield; /* it could not start, and left a request to the other workers */
} Worker;

typedef struct WorkerSet {
    /* Under Pool.lock. */
    LIST_HEAD(, Worker) members; /* one for each pool thread */
    Worker *spare;               /* started by a check, for a pool thread to adopt */

    /* Held while an outdated worker is replaced. Take it after Worker.lock and before Pool.lock. */
    pthread_mutex_t renewal_lock;
} WorkerSet;

void worker_set_init(WorkerSet *set, Pool *pool);

void worker_init(Worker *worker, Pool *pool);

/* Starts the process ahead of its first request, if this is a pool of warm workers. */
void worker_prestart(Worker *worker);

/* Sends `request`, and fills in the result, reply and error of `attempt`. If attempt->has_run is false
 * afterwards, the request was not delivered and must be queued again. */
void worker_serve(Worker *worker, Attempt *attempt, const Buffer *request, uint64_t timeout_usec);

/* Call it after each request. Replaces the process if it has failed or reached WorkerMaxTasks. */
void worker_recover(Worker *worker);

/* Returns once the process and its runner have exited. */
void worker_close(Worker *worker);

/* For the thread of a check. The polls return 1 once started, 0 while starting, or a negative errno with
 * `error` set for a worker that cannot start, which is then ended. */

/* Starts a worker that belongs to no pool thread. `effective` must outlive it. Call worker_close() also on
 * failure. */
int worker_start_trial(Worker *trial, Pool *pool, const EffectiveSettings *effective, Error *error);
int worker_poll_start(Worker *worker, Error *error);

/* Polls the worker of every pool thread, starting those that are missing. One that was launched before
 * `check_time` and has failed gets another start. */
int workers_poll_start(Pool *pool, uint64_t check_time, Error *error);

/* Until worker_close(), the next generation's worker with the same slot number may take over the process. */
void worker_offer_spare(Worker *trial);
bool worker_is_spare(Worker *trial);
