/* libexecutor-client: submit to executord, and manage it, from C or C++.
 *
 * Each operation is one function, whose last argument says how it completes:
 *
 *     executor_client_submit(client, "default", argv, NULL, executor_blocking(&reply));
 *     executor_client_submit(client, "default", argv, NULL, executor_async(on_reply, userdata));
 *
 * Arguments are borrowed for the length of the call only. Times are microseconds. A client and its replies
 * belong to the thread that made the client, and are invalid after fork(); other threads make their own.
 *
 * Functions return 0 or more, or a negative errno, which executor_client_error() then explains:
 *
 *     EAGAIN        rejected: the pool and its queue are full     ESHUTDOWN  the executor is shut down
 *     ENXIO         no such executor                              ESRCH      no such task
 *     EEXIST        the executor exists                           EBUSY      not in this state, or not unique
 *     EREMOTEIO     the warm worker failed                        ENOSPC     the store cannot be written
 *     EINVAL        a bad argument                                EACCES     not allowed
 *     ENOBUFS       over a limit                                  EIO        anything else
 *     ECONNREFUSED  the service is not running                    ENOENT     no such batch or part
 *     ENOTCONN      not connected; the call was not sent
 *     ECONNRESET    the connection was lost; the call may or may not have taken effect
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EXECUTOR_CLIENT_FOREVER UINT64_MAX

typedef struct ExecutorClient ExecutorClient;

/* What the service reports */

typedef enum ExecutorTaskState {
    EXECUTOR_TASK_WAITING,
    EXECUTOR_TASK_QUEUED,
    EXECUTOR_TASK_RUNNING,
    EXECUTOR_TASK_SUCCEEDED, /* this state and the later ones are final */
    EXECUTOR_TASK_FAILED,
    EXECUTOR_TASK_TIMED_OUT,
    EXECUTOR_TASK_CANCELLED,
    EXECUTOR_TASK_DISCARDED,
    EXECUTOR_TASK_LOST,
    EXECUTOR_TASK_STATE_COUNT
} ExecutorTaskState;

/* Sets of states. */
#define EXECUTOR_TASKS_IN(state) (1U << (state))
#define EXECUTOR_TASKS_UNFINISHED (EXECUTOR_TASKS_IN(EXECUTOR_TASK_SUCCEEDED) - 1)
#define EXECUTOR_TASKS_UNSUCCESSFUL                                                                          \
    (EXECUTOR_TASKS_IN(EXECUTOR_TASK_STATE_COUNT) - EXECUTOR_TASKS_IN(EXECUTOR_TASK_FAILED))

/* "waiting", "queued" and so on; NULL for a number that is no state. */
const char *executor_task_state_name(ExecutorTaskState state);

typedef struct ExecutorBytes {
    const void *data;
    size_t size;
} ExecutorBytes;

typedef struct ExecutorNumbers {
    const uint64_t *values;
    size_t count;
} ExecutorNumbers;

/* In these records each member is the bus property of the same name, and no string or list is NULL. */
typedef struct ExecutorTaskInfo {
    uint64_t id;
    const char *executor;
    ExecutorTaskState state;
    int code; /* what `executorctl wait` exits with; -1 while unfinished */
    int exit_code;
    int signal;
    const char *cause;
    const char *error;
    char *const *argv;
    const char *working_directory;
    const char *label;
    const char *user;
    int32_t priority;
    uint32_t attempt;
    uint64_t retried_as;
    const char *wait_reason;
    uint64_t submit_time_usec, start_time_usec, finish_time_usec;
    uint64_t finish_sequence;
    uint64_t cpu_usage_usec;
    uint64_t memory_peak;
    uint64_t output_bytes;
    ExecutorBytes output, error_output; /* see `with_output`; where `data` is NULL, open the stream */

    /* Since 0.3.0. */
    uint64_t omitted_output_bytes;
    uint32_t terminated_process_count;
    const char *remaining_processes;
    bool attached; /* by executor_client_run(): the caller has the output */
} ExecutorTaskInfo;

typedef struct ExecutorSetting {
    const char *key;    /* as in a file: "KeepAliveTime" */
    const char *text;   /* as in a file: "1min 30s" */
    const char *origin; /* "default", "runtime" or a file's path; empty from executor_client_get_setting() */
    uint64_t number;    /* of a boolean, count, time span or size, as on the bus; Nice is an int64_t */
    char *const *words; /* of a list */
} ExecutorSetting;

typedef struct ExecutorInfo {
    const char *name;
    const char *run_state;
    bool paused;
    uint32_t pool_size, largest_pool_size, active_count, queue_size, waiting_count;
    uint64_t task_count, completed_task_count, rejected_count;
    const char *worker_error;
    const ExecutorSetting *settings;
    size_t n_settings;
} ExecutorInfo;

static inline const size_t *executor_client_get_layout(void);

/* The setting with exactly this key, or NULL. */
const ExecutorSetting *executor_info_setting_sized(const ExecutorInfo *info, const char *key,
                                                   const size_t *layout);
static inline const ExecutorSetting *executor_info_setting(const ExecutorInfo *info, const char *key) {
    return executor_info_setting_sized(info, key, executor_client_get_layout());
}

typedef struct ExecutorServiceInfo {
    const char *version;
    const char *direct_address;
    uint32_t process_id;
    const char *storage_error;
    char *const *configuration_errors;

    /* Since 0.3.0. */
    char *const *configuration_warnings;
} ExecutorServiceInfo;

typedef struct ExecutorMetrics {
    uint64_t finished[EXECUTOR_TASK_STATE_COUNT];
    ExecutorNumbers bucket_bounds_usec;
    ExecutorNumbers queue_wait_buckets, run_time_buckets; /* not cumulative; one more than the bounds */
    uint64_t queue_wait_sum_usec, run_time_sum_usec;
} ExecutorMetrics;

/* A command template with its items. Ids increase, and are not reused. */
typedef struct ExecutorPartInfo {
    uint64_t id;
    const char *executor;
    char *const *command_template;
    char *const *columns;
    uint32_t items_per_task; /* or EXECUTOR_ITEMS_AUTOMATIC */
    uint64_t item_count;
    uint64_t pending_count;        /* unfinished items that have no task yet */
    uint64_t skipped_count;        /* cancelled before they had one */
    uint64_t next_sequence_number; /* the {#} of its next new task */
    uint64_t counts[EXECUTOR_TASK_STATE_COUNT];
    bool input_complete;
    bool has_writer;        /* a client that created it or appended to it is still connected */
    const char *stop_cause; /* why its items without a task are cancelled; else empty */
    uint64_t key;           /* as in ExecutorPartOptions */
} ExecutorPartInfo;

/* The counts are of items and of plain tasks, whatever the history has deleted. Each counts once, however
 * often it was retried. */
typedef struct ExecutorBatchInfo {
    const char *label;
    const char *user;
    uint32_t uid;
    uint64_t total;
    uint64_t counts[EXECUTOR_TASK_STATE_COUNT];
    uint64_t pending_count; /* unfinished items that have no task yet */
    uint64_t deleted_count; /* finished, and the history has deleted the task */
    bool input_complete;
    bool has_writer; /* if neither this nor `input_complete` is set, the input was abandoned */
    uint64_t estimated_remaining_usec; /* EXECUTOR_CLIENT_FOREVER if it is not known */
    uint64_t start_time_usec;
    uint64_t finish_time_usec; /* of the latest result, or 0 */
    uint64_t finish_sequence;  /* every later result has a higher one */
    uint64_t items_per_hour;   /* the recent rate; 0 if it is not known */
    const ExecutorPartInfo *parts;
    size_t n_parts;
} ExecutorBatchInfo;

/* An item with the outcome of its latest task. A plain task is an item of part 0, with its id as `index` and
 * its command as `fields`. */
typedef struct ExecutorItemResult {
    uint64_t part, index;
    char *const *fields;
    uint64_t first_index; /* the task has the items from this one on */
    uint32_t item_count;
    uint64_t id;     /* 0 if the item has no task */
    bool is_deleted; /* the history has deleted the task, with its output and its `error` */
    ExecutorTaskState state;
    int code, signal;
    const char *cause;
    const char *error; /* for the later items of a task, only what `cause` implies */
    uint32_t attempt;
    uint64_t submit_time_usec, start_time_usec, finish_time_usec;
    uint64_t finish_sequence;
    uint64_t cpu_usage_usec;
    uint64_t memory_peak;
    uint64_t output_bytes, omitted_output_bytes;

    /* With `with_output`, where `index` is `first_index`. Where `data` is NULL, open the task's stream. */
    ExecutorBytes output, error_output;
} ExecutorItemResult;

/* Completion */

/* Each operation names the members that it sets, after "->". The reply owns all that they point to. */
typedef struct ExecutorReply {
    int error;           /* 0 or a negative errno */
    const char *message; /* with `error`: one printable line */

    uint64_t id;
    ExecutorTaskState state;
    int code;
    bool ran_here; /* under caller-runs: there is no task, `id` is 0, and `state` and `code` are final */
    bool reached;
    int refusal;
    int fd; /* closed with the reply: dup() it to keep it */
    ExecutorBytes bytes;
    uint64_t count; /* also the length of `ids`, `tasks`, `executors` or `names` */
    const uint64_t *ids;
    const uint64_t *counts; /* indexed by ExecutorTaskState */
    const ExecutorTaskInfo *tasks;
    const ExecutorInfo *executors;
    char *const *names;
    const ExecutorSetting *setting;
    const ExecutorServiceInfo *service;
    const ExecutorMetrics *metrics;

    /* Since 0.3.0. `count` is also the length of these. */
    const ExecutorBatchInfo *batches;
    const ExecutorItemResult *results;
} ExecutorReply;

/* Frees the reply of a blocking call, which may outlive its client. Takes and returns NULL. */
ExecutorReply *executor_reply_free(ExecutorReply *reply);

/* The reply is freed once the callback returns. A callback may start blocking or asynchronous operations, but
 * neither free nor connect the client. */
typedef void ExecutorReplyHandler(const ExecutorReply *reply, void *userdata);

typedef struct ExecutorCompletion {
    ExecutorReplyHandler *handler;
    void *userdata;
    ExecutorReply **ret;
} ExecutorCompletion;

/* The operation returns when it is done, with its result. On success *ret, unless `ret` is NULL, is the
 * caller's to free. The callbacks of other operations may run meanwhile. */
static inline ExecutorCompletion executor_blocking(ExecutorReply **ret) {
    ExecutorCompletion completion = {NULL, NULL, ret};
    return completion;
}

/* The operation returns at once. Unless it fails there, `handler` is called exactly once, later. Any number
 * may be in flight, and they reach the service in order. A bus broker takes only about 100 at a time, and
 * the rest are sent as those end. There any other operation overtakes the deferred waits, and
 * executor_client_cancel() and executor_client_kill() overtake everything. */
static inline ExecutorCompletion executor_async(ExecutorReplyHandler *handler, void *userdata) {
    ExecutorCompletion completion = {handler, userdata, NULL};
    return completion;
}

/* The connection */

/* All zeroes, or NULL, means the user's service, at $EXECUTORD_ADDRESS ("bus" or an
 * address), else by its direct socket, else by the session bus. */
typedef struct ExecutorClientOptions {
    bool system;         /* the system service */
    const char *address; /* "bus" to skip the direct socket, or the D-Bus address of a bus or socket */
    const char *host;    /* the system service of [USER@]HOST, through ssh; it cannot pass descriptors */
    bool interactive;    /* polkit may ask for a password; it is consulted only where `address` is a bus */
} ExecutorClientOptions;

/* Creates a disconnected client, which the caller frees with executor_client_free(). Fails only with -ENOMEM.
 */
int executor_client_new_sized(const ExecutorClientOptions *options, ExecutorClient **ret,
                              const size_t *layout);
static inline int executor_client_new(const ExecutorClientOptions *options, ExecutorClient **ret) {
    return executor_client_new_sized(options, ret, executor_client_get_layout());
}

/* Disconnects, and drops the operations in flight without calling their handlers. Takes and returns NULL. */
ExecutorClient *executor_client_free(ExecutorClient *client);

/* Connects, blocking, and has the bus start the service if need be. A connection is to one run of the daemon:
 * when that ends, the operations in flight fail. Connecting again restores the subscription and the retained
 * history, or fails. -EPROTONOSUPPORT if the library is older than this header. */
int executor_client_connect(ExecutorClient *client);

/* The same, but waits up to `usec` for the service to appear, and never starts it. -EINTR after a signal
 * handler has run. */
int executor_client_reconnect(ExecutorClient *client, uint64_t usec);

/* Why the last function that failed did so, in one printable line. The client owns it, and the next failure
 * overwrites it. */
const char *executor_client_error(const ExecutorClient *client);

/* For an event loop: before each poll(), ask for the descriptor, its events and the timeout (milliseconds,
 * or -1); after it, call executor_client_process(). The descriptor belongs to the client, and is negative
 * while disconnected. */
int executor_client_get_fd(ExecutorClient *client);
short executor_client_get_events(ExecutorClient *client);
int executor_client_get_timeout(ExecutorClient *client);

/* Sends and receives what it can without waiting, and calls the handlers. */
int executor_client_process(ExecutorClient *client);

/* Without an event loop: processes until at most `limit` operations are in flight. */
int executor_client_drain(ExecutorClient *client, size_t limit);
size_t executor_client_in_flight(const ExecutorClient *client);

/* Submitting. NULL for `executor` is "default". */

/* All zeroes, or NULL, sets no option. */
typedef struct ExecutorTaskOptions {
    char *const *environment;      /* NAME=VALUE, NULL-terminated; overrides the executor's */
    const char *working_directory; /* absolute */
    bool has_umask;
    mode_t umask;
    ExecutorBytes input; /* standard input, or a stored request for a warm worker */
    const char *label;
    int32_t priority;
    uint64_t timeout_usec; /* EXECUTOR_CLIENT_FOREVER lifts the executor's timeout */
    uint64_t delay_usec;
    ExecutorNumbers after;
    uint32_t retries;
    const char *unique_key;
    uint64_t block_usec;
    bool separate_stderr;

    /* Standard input, output and error, each -1 for none, for executor_client_run() and for a command that
     * runs locally. Without them that one reads /dev/null and writes where this process does. */
    const int *fds;

    /* Both optional. The first tells executor_client_run()'s caller the id, once the task is stored. The
     * second gives the process id of a command that runs locally, and 0 when that has ended. While only its
     * descendants remain, it gives that of a proxy, which passes signals on to them. */
    void (*on_admitted)(uint64_t id, void *userdata);
    void (*on_running_here)(pid_t pid, void *userdata);
    void *userdata;

    /* Since 0.3.0. */
    char *const *inherited_environment; /* `environ`, for instance; the executor's overrides it */
    bool inherit_attributes; /* this thread's limits, nice value, affinity, scheduling and OOM score */
    bool check_context;      /* EINVAL if the task would not get this process's namespaces, root and groups */
    bool has_priority, has_retries; /* send `priority` or `retries` even if it is 0 */
    const char *exit_type;          /* "session" or "main"; NULL is the executor's */
    const char *input_mode; /* without `input` or fds[0]: "empty" (as NULL), "unreadable" or "forbidden" */
    uint64_t output_limit;  /* in bytes; 0 is the executor's, and UINT64_MAX is none */
    uint64_t halt_group;    /* once a task with this number has ended without success, no other starts */

    /* Descriptors above 2 that the command gets under the same numbers, where `fds` applies. */
    const int *inherited_fds;
    size_t n_inherited_fds;

    /* on_running_here gives the proxy from the start, so that a signal reaches all of the command's
     * processes. */
    bool proxy_signals;

    /* As `after`: tasks that must have ended in any state, and tasks that must have ended without success. */
    ExecutorNumbers after_any, after_failure;
    const char *after_label; /* a batch whose input must be complete, and all of which must have succeeded */
    bool held;               /* the task waits for executor_client_release() */
} ExecutorTaskOptions;

/* When a full executor's policy is caller-runs, the next two run the command as a child of this process, with
 * these options and, of the executor's settings, only ExitType. That blocks, in executor_client_process()
 * too: the policy is there to slow the submitter down. The reply then has `ran_here`; its state is "lost" if
 * this process ignores SIGCHLD or reaps the child itself. A command with a `halt_group` fails with EAGAIN
 * instead. */

/* -> id. The task is stored; under the discard policy it may be in the state "discarded". */
int executor_client_submit(ExecutorClient *client, const char *executor, char *const *argv,
                           const ExecutorTaskOptions *options, ExecutorCompletion completion);

/* -> id, state, code, once the task ends. It is cancelled if the client disconnects. */
int executor_client_run(ExecutorClient *client, const char *executor, char *const *argv,
                        const ExecutorTaskOptions *options, ExecutorCompletion completion);

/* -> ids, count, refusal. Takes up to 100,000 commands, of EXECUTOR_CLIENT_BATCH_BYTES in all when each
 * command and each argument counts for 8 more. It stops at the first that is refused, and `refusal` is then a
 * negative errno: -EREMOTE under caller-runs, for which give that command to executor_client_submit(). */
#define EXECUTOR_CLIENT_BATCH_BYTES (12U << 20)
int executor_client_submit_many(ExecutorClient *client, const char *executor, char *const *const *argvs,
                                size_t count, const ExecutorTaskOptions *options,
                                ExecutorCompletion completion);

/* -> bytes. A request to a warm worker. Of the options, `priority`, `timeout_usec` and `block_usec` count. */
int executor_client_call(ExecutorClient *client, const char *executor, const void *request, size_t size,
                         const ExecutorTaskOptions *options, ExecutorCompletion completion);

/* The same, for many small requests at once: up to twice as fast. An asynchronous call may be buffered until
 * the client next processes, drains with too many in flight or starts another operation, and those that were
 * buffered share a message. Each is still queued, answered and failed by itself. */
int executor_client_call_batched(ExecutorClient *client, const char *executor, const void *request,
                                 size_t size, const ExecutorTaskOptions *options,
                                 ExecutorCompletion completion);

/* The callbacks of executor_client_call_stream(). A negative errno from any of them ends the stream. */
typedef struct ExecutorCallStream {
    /* Returns 1 with a request, which is copied; 0 after the last; or -EAGAIN, which is no failure, to be
     * asked again once `fd` is readable. */
    int (*next)(ExecutorBytes *ret_request, void *userdata);

    /* -> bytes, or the error of that one call. Once for each request, in their order. */
    int (*answer)(const ExecutorReply *reply, void *userdata);

    /* Optional: called before the stream blocks, so that buffered output can be flushed. */
    int (*before_wait)(void *userdata);

    int fd;
    void *userdata;
} ExecutorCallStream;

/* Calls warm workers concurrently, in bounded memory, and returns once every request has had its answer. A
 * call that a full executor rejects is sent again for `block_usec`, or forever if that is 0. If the stream
 * ends early, the calls in flight go on and their answers are dropped. */
int executor_client_call_stream(ExecutorClient *client, const char *executor,
                                const ExecutorTaskOptions *options, const ExecutorCallStream *calls);

/* One task */

/* -> tasks[0] */
int executor_client_get_task(ExecutorClient *client, uint64_t id, ExecutorCompletion completion);

/* -> state, code. After `usec`: the current state and -1. */
int executor_client_wait(ExecutorClient *client, uint64_t id, uint64_t usec, ExecutorCompletion completion);
int executor_client_cancel(ExecutorClient *client, uint64_t id, ExecutorCompletion completion);
int executor_client_kill(ExecutorClient *client, uint64_t id, int signal, ExecutorCompletion completion);
int executor_client_set_priority(ExecutorClient *client, uint64_t id, int32_t priority,
                                 ExecutorCompletion completion);

/* A held task waits until it is released. Holding or editing a task that has started is EBUSY. */
int executor_client_hold(ExecutorClient *client, uint64_t id, ExecutorCompletion completion);
int executor_client_release(ExecutorClient *client, uint64_t id, ExecutorCompletion completion);

/* Replaces the command unless `argv` is NULL, and each of `priority`, `timeout_usec`, `retries`, `exit_type`
 * and `working_directory` that is set. `environment` adds to the stored one. The service refuses other
 * options. */
int executor_client_edit(ExecutorClient *client, uint64_t id, char *const *argv,
                         const ExecutorTaskOptions *options, ExecutorCompletion completion);

/* -> id, of the new task */
int executor_client_retry(ExecutorClient *client, uint64_t id, ExecutorCompletion completion);

/* The same, where each of these options that is set replaces the stored one: `priority`, `timeout_usec`,
 * `retries`, `exit_type`, `output_limit`, `halt_group`, `delay_usec`, `block_usec` and `separate_stderr`.
 * `environment` and `after` add to the stored ones. The service refuses any other with EINVAL. */
int executor_client_retry_with(ExecutorClient *client, uint64_t id, const ExecutorTaskOptions *options,
                               ExecutorCompletion completion);

/* -> fd, a read-only file that grows until the task ends */
int executor_client_open_output(ExecutorClient *client, uint64_t id, ExecutorCompletion completion);
int executor_client_open_error_output(ExecutorClient *client, uint64_t id, ExecutorCompletion completion);

/* Many tasks */

typedef enum ExecutorRetried {
    EXECUTOR_RETRIED_ANY,
    EXECUTOR_RETRIED_NO,
    EXECUTOR_RETRIED_YES
} ExecutorRetried;

/* All zeroes, or NULL, matches every task of every executor. */
typedef struct ExecutorTaskFilter {
    const char *executor;
    unsigned states; /* EXECUTOR_TASKS_IN(...) | ... */
    const char *label;
    ExecutorNumbers ids; /* at most 10,000 */
    ExecutorRetried retried;
    uint64_t after_id, before_id; /* exclusive */

    /* Only finished tasks whose `finish_sequence` is above `finished_after`; a list is then in that order. */
    bool by_finish;
    uint64_t finished_after;

    /* For lists. */
    uint32_t limit; /* 1,000 if 0, and at most 10,000 */
    bool reverse;
    bool with_output; /* short output comes with each finished task */
} ExecutorTaskFilter;

/* -> tasks, count. One page, which may be shorter than the limit: only an empty page is the last. */
int executor_client_list_tasks(ExecutorClient *client, const ExecutorTaskFilter *filter,
                               ExecutorCompletion completion);

/* -> counts, and their sum in count */
int executor_client_count_tasks(ExecutorClient *client, const ExecutorTaskFilter *filter,
                                ExecutorCompletion completion);

/* -> counts, count: the finished, never retried tasks that executor_client_clean() or the history limits have
 * deleted. The filter takes `executor`, `states` and `label`. Call it after counting or listing the existing
 * tasks, so that none is missed. */
int executor_client_count_deleted_tasks(ExecutorClient *client, const ExecutorTaskFilter *filter,
                                        ExecutorCompletion completion);

/* -> count */
int executor_client_cancel_tasks(ExecutorClient *client, const ExecutorTaskFilter *filter,
                                 ExecutorCompletion completion);
int executor_client_hold_tasks(ExecutorClient *client, const ExecutorTaskFilter *filter,
                               ExecutorCompletion completion);
int executor_client_release_tasks(ExecutorClient *client, const ExecutorTaskFilter *filter,
                                  ExecutorCompletion completion);
int executor_client_clean(ExecutorClient *client, const ExecutorTaskFilter *filter,
                          ExecutorCompletion completion);

/* Whenever this client is connected, the history limits do not delete this label's tasks, and an Ephemeral
 * executor stays. */
int executor_client_retain_history(ExecutorClient *client, const char *executor, const char *label,
                                   ExecutorCompletion completion);

/* Has `handler` called for each stored task that ends, under the rules for any callback. Connecting again
 * calls it for the tasks that ended meanwhile, and may repeat a task. */
typedef void ExecutorFinishHandler(uint64_t id, const char *executor, ExecutorTaskState state, int code,
                                   void *userdata);
int executor_client_subscribe(ExecutorClient *client, ExecutorFinishHandler *handler, void *userdata,
                              ExecutorCompletion completion);
int executor_client_unsubscribe(ExecutorClient *client, ExecutorCompletion completion);

/* Batches. A label names the caller's batch: its parts, and the plain tasks with that label. The service
 * stores a part's items, and makes tasks of them as the executor has capacity. executor_client_clean() with
 * nothing but a label deletes a finished batch. */

#define EXECUTOR_ITEMS_AUTOMATIC UINT32_MAX

/* The limits of one call. Each item and each field counts for 8 more bytes. */
#define EXECUTOR_CLIENT_APPEND_ITEMS 10000U
#define EXECUTOR_CLIENT_APPEND_BYTES (4U << 20)

typedef struct ExecutorItems {
    const ExecutorBytes *items; /* each is one or more fields, and each field ends with a NUL byte */
    size_t count;
    uint64_t first_index; /* from 0; items that the part already has are ignored */
    bool is_last;         /* completes the input; false reopens it, unless every item has succeeded (EBUSY) */

    /* NULL to run them. "succeeded" or "cancelled" records that outcome instead, for work that was done
     * elsewhere; every earlier item must have a task or an outcome. Such items replace the counts of the
     * label's deleted plain tasks. */
    const char *outcome;
} ExecutorItems;

typedef struct ExecutorPartOptions {
    char *const *command_template; /* arguments with placeholders, as docs/bus.md describes */
    char *const *columns;          /* the names of the fields, or NULL */
    uint32_t items_per_task;       /* 0 is 1 */
    uint64_t key; /* unless 0: if the batch has a part with this key, the call appends to that one */
    bool retain;  /* as executor_client_retain_results() with zeroes */
    uint64_t first_sequence_number; /* the {#} of its first task; 0 is 1 */
} ExecutorPartOptions;

/* -> id, of the part. `options` needs a `label`; with a `halt_group`, a failure cancels the remaining items.
 * `items` may be NULL. */
int executor_client_create_part(ExecutorClient *client, const char *executor, const ExecutorPartOptions *part,
                                const ExecutorTaskOptions *options, const ExecutorItems *items,
                                ExecutorCompletion completion);

/* -> count, of the part's items. The reply is delayed while the part has too many items left to run. After
 * connecting again, append (no items, if need be) to show that the input is not abandoned. */
int executor_client_append_items(ExecutorClient *client, const char *label, uint64_t part,
                                 const ExecutorItems *items, ExecutorCompletion completion);

/* -> batches[0] */
int executor_client_get_batch(ExecutorClient *client, const char *label, ExecutorCompletion completion);

/* -> batches, count; oldest first. Root gets those of all users. */
int executor_client_list_batches(ExecutorClient *client, ExecutorCompletion completion);

/* -> reached, batches[0]. Waits until nothing is unfinished and the input is complete or abandoned. `reached`
 * is false after `usec`. */
int executor_client_wait_batch(ExecutorClient *client, const char *label, uint64_t usec,
                               ExecutorCompletion completion);

/* -> count, of items and plain tasks. `part` is 0 for the whole batch. Items that are appended later are
 * cancelled too, until a retry. */
int executor_client_cancel_batch(ExecutorClient *client, const char *label, uint64_t part,
                                 ExecutorCompletion completion);

/* -> count. The same, but only for the items that have no task yet. */
int executor_client_cancel_pending_items(ExecutorClient *client, const char *label, uint64_t part,
                                         ExecutorCompletion completion);

/* Stops the running tasks of `part`, or with 0 of all parts, by SIGSTOP, and starts no others. That lasts
 * until this client continues the batch or disconnects. */
int executor_client_suspend_batch(ExecutorClient *client, const char *label, uint64_t part,
                                  ExecutorCompletion completion);
int executor_client_continue_batch(ExecutorClient *client, const char *label, ExecutorCompletion completion);

/* -> count. Runs again what has one of `states` (0 is EXECUTOR_TASKS_UNSUCCESSFUL): the items, also if their
 * tasks are deleted, and unless `only_items` the plain tasks that still exist. `options` are those of
 * executor_client_retry_with(), and apply to all tasks that the parts make from now on. */
int executor_client_retry_batch(ExecutorClient *client, const char *label, unsigned states, bool only_items,
                                const ExecutorTaskOptions *options, ExecutorCompletion completion);

/* All zeroes, or NULL, is the first page of all items, ordered by part and index. */
typedef struct ExecutorResultFilter {
    uint64_t part;   /* only this part, unless 0 */
    unsigned states; /* EXECUTOR_TASKS_IN(...) | ... */

    uint64_t from_part, from_index; /* inclusive; with `part`, `from_part` is ignored */
    bool until_unfinished;          /* the page ends before the first unfinished item */

    /* Instead: the items whose `finish_sequence` is above `finished_after`, in that order. Items that were
     * cancelled without a task have none. */
    bool by_finish;
    uint64_t finished_after;

    uint32_t limit; /* 1,000 if 0, and at most 10,000; a page never ends within the items of one task */
    bool with_output;
    bool per_task;      /* only the first item of each task */
    uint64_t wait_usec; /* how long an empty page may wait for a result, unless `reached` */
} ExecutorResultFilter;

/* -> results, count, reached. Only an empty page is the last. `reached` is true if the page is empty, and the
 * part or batch is finished as for executor_client_wait_batch(). */
int executor_client_list_results(ExecutorClient *client, const char *label,
                                 const ExecutorResultFilter *filter, ExecutorCompletion completion);

/* Until this connection ends, the history limits do not delete the batch's tasks that are above both
 * `finished_after` and `after_id`, nor the batch or its Ephemeral executors. Call it again to move them. */
int executor_client_retain_results(ExecutorClient *client, const char *label, uint64_t finished_after,
                                   uint64_t after_id, ExecutorCompletion completion);

/* Executors. `settings` is NULL or a NULL-terminated list of KEY=VALUE, as in a file; all apply or none. */

int executor_client_create(ExecutorClient *client, const char *executor, char *const *settings,
                           ExecutorCompletion completion);
int executor_client_configure(ExecutorClient *client, const char *executor, char *const *settings,
                              ExecutorCompletion completion);
int executor_client_revert(ExecutorClient *client, const char *executor, ExecutorCompletion completion);
int executor_client_remove(ExecutorClient *client, const char *executor, ExecutorCompletion completion);

/* -> executors[0] */
int executor_client_get_executor(ExecutorClient *client, const char *executor, ExecutorCompletion completion);

/* -> executors, count; sorted by name */
int executor_client_get_executors(ExecutorClient *client, ExecutorCompletion completion);

/* -> names, count; sorted */
int executor_client_list_executors(ExecutorClient *client, ExecutorCompletion completion);

/* -> setting */
int executor_client_get_setting(ExecutorClient *client, const char *executor, const char *key,
                                ExecutorCompletion completion);

/* -> metrics */
int executor_client_get_metrics(ExecutorClient *client, const char *executor, ExecutorCompletion completion);

int executor_client_shutdown(ExecutorClient *client, const char *executor, ExecutorCompletion completion);

/* -> ids, count: the tasks that never started */
int executor_client_shutdown_now(ExecutorClient *client, const char *executor, ExecutorCompletion completion);

/* -> reached, which is false after `usec` */
int executor_client_await_termination(ExecutorClient *client, const char *executor, uint64_t usec,
                                      ExecutorCompletion completion);
int executor_client_await_idle(ExecutorClient *client, const char *executor, uint64_t usec,
                               ExecutorCompletion completion);

int executor_client_start(ExecutorClient *client, const char *executor, ExecutorCompletion completion);
int executor_client_pause(ExecutorClient *client, const char *executor, ExecutorCompletion completion);
int executor_client_resume(ExecutorClient *client, const char *executor, ExecutorCompletion completion);
int executor_client_renew_workers(ExecutorClient *client, const char *executor,
                                  ExecutorCompletion completion);

/* -> count, of workers started */
int executor_client_prestart(ExecutorClient *client, const char *executor, ExecutorCompletion completion);

/* The service */

/* -> service */
int executor_client_get_service(ExecutorClient *client, ExecutorCompletion completion);

/* Reads the configuration files again. */
int executor_client_reload(ExecutorClient *client, ExecutorCompletion completion);

/* Binary compatibility. The structs listed here gain members at their ends, and the others never change. The
 * inline functions above pass this list to the library, which reads no more than these sizes, and uses them
 * as the stride of the arrays in a reply. Only a language binding needs to call the _sized functions itself.
 */
static inline const size_t *executor_client_get_layout(void) {
    static const size_t sizes[] = {
        sizeof(ExecutorClientOptions),
        sizeof(ExecutorTaskOptions),
        sizeof(ExecutorTaskFilter),
        sizeof(ExecutorCallStream),
        sizeof(ExecutorReply),
        sizeof(ExecutorTaskInfo),
        sizeof(ExecutorSetting),
        sizeof(ExecutorInfo),
        sizeof(ExecutorServiceInfo),
        sizeof(ExecutorMetrics),
        sizeof(ExecutorPartInfo),
        sizeof(ExecutorBatchInfo),
        sizeof(ExecutorItemResult),
        sizeof(ExecutorItems),
        sizeof(ExecutorPartOptions),
        sizeof(ExecutorResultFilter),
        0,
    };
    return sizes;
}

#ifdef __cplusplus
}
#endif
