/* executorctl logs */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "connection/reply.h"
#include "connection/service.h"
#include "contract/task-state.h"
#include "format/batch-text.h"
#include "format/json.h"
#include "format/messages.h"
#include "format/tail.h"
#include "format/terminal.h"
#include "format/values.h"
#include "options/global-options.h"
#include "options/option.h"
#include "options/verb.h"
#include "selection/batches.h"
#include "selection/history.h"
#include "selection/ownership.h"
#include "selection/tasks.h"

#define CHUNK_BYTES (128 * 1024)

/* Attempts start at least 1 s apart, so this interval detects each new attempt at its first write. */
#define ATTEMPT_CHECK_USEC (500 * USEC_PER_MSEC)

/* The creation of a task has no event, so this is how long a new one can go unnoticed while none finishes. */
#define NEW_TASK_CHECK_USEC (500 * USEC_PER_MSEC)

static bool follow, has_line_limit;
static uint32_t line_limit;

static const char *parse_lines_option(const Option *option, const char *value) {
    has_line_limit = true;
    return parse_count_option(option, value);
}

typedef struct Stream {
    bool is_error;
    int fd;
    off_t offset;
    bool is_positioned; /* `offset` has been set for --lines */
} Stream;

typedef struct Listing {
    bool with_headings;
    const char *retained_label; /* the batch whose tasks after `last_id` are retained, or NULL */
    uint64_t count, last_id;
    int status; /* set by incomplete output, which does not stop the listing */
} Listing;

typedef struct Log {
    uint64_t id;
    Stream streams[2];
    uint32_t attempt;
    uint64_t next_attempt_check;
    bool is_waiting;
    uint64_t omitted_bytes;
} Log;

static void log_close(Log *log) {
    for (size_t i = 0; i < ELEMENTSOF(log->streams); i++)
        closep(&log->streams[i].fd);
}

static int print_chunk(uint64_t id, bool is_error, const void *data, size_t size) {
    if (size > 0 && global.json)
        json_print(json_set(json_set(json_new_object(), "Id", json_from_uint64(id)),
                            is_error ? "ErrorOutput" : "Output", json_from_bytes(data, size)));
    if (is_error)
        flush_output();
    if (size > 0 && !global.json && fwrite(data, 1, size, is_error ? stderr : stdout) < size && is_error)
        return EXIT_OTHER_FAILURE;
    return ferror(stdout) && flush_output() < 0 ? EXIT_OTHER_FAILURE : 0; /* main() prints the error. */
}

/* Returns the offset of the last UTF-8 character in `data`. Splitting a character would turn the JSON string
 * into an array of bytes. */
static size_t find_character_boundary(const char *data, size_t size) {
    for (size_t back = 1; back <= 4; back++)
        if ((data[size - back] & 0xc0) != 0x80)
            return size - back;
    return size;
}

static int print_stored_output(uint64_t id, bool is_error, ExecutorBytes output) {
    size_t offset = has_line_limit ? tail_find_in_memory(output.data, output.size, line_limit) : 0;
    return print_chunk(id, is_error, (const char *)output.data + offset, output.size - offset);
}

static int print_read_error(uint64_t id, int error) {
    return print_error("Cannot read the output of task %" PRIu64 ": %s.", id, strerror(error));
}

static int copy_stream(uint64_t id, Stream *stream) {
    static char chunk[CHUNK_BYTES];
    struct stat status;
    if (fstat(stream->fd, &status) == 0 && status.st_size < stream->offset)
        stream->offset = 0;

    for (;;) {
        ssize_t n = pread(stream->fd, chunk, sizeof(chunk), stream->offset);
        if (n <= 0)
            return n < 0 ? print_read_error(id, errno) : 0;
        size_t size =
            global.json && n == CHUNK_BYTES ? find_character_boundary(chunk, CHUNK_BYTES) : (size_t)n;
        stream->offset += (off_t)size;
        int r = print_chunk(id, stream->is_error, chunk, size);
        if (r != 0)
            return r;
    }
}

static int log_copy(Log *log) {
    int r = copy_stream(log->id, &log->streams[0]) ?: copy_stream(log->id, &log->streams[1]);
    return flush_output() < 0 ? EXIT_OTHER_FAILURE : r;
}

static int log_open(ExecutorClient *client, Log *log) {
    if (global.connection.host)
        return print_error(
            "This output cannot be passed from another host. Run `executorctl --system logs` there.");
    log_close(log);
    for (Stream *stream = log->streams; stream < log->streams + ELEMENTSOF(log->streams); stream++) {
        _cleanup_reply_ ExecutorReply *reply = NULL;
        int r = (stream->is_error ? executor_client_open_error_output
                                  : executor_client_open_output)(client, log->id, executor_blocking(&reply));
        if (r < 0)
            return r;
        stream->fd = fcntl(reply->fd, F_DUPFD_CLOEXEC, 3);
        if (stream->fd < 0)
            return print_error("Cannot open the output: %s.", strerror(errno));
        if (has_line_limit && !TAKE(stream->is_positioned, true))
            r = tail_find_in_file(stream->fd, line_limit, &stream->offset);
        if (r < 0)
            return print_read_error(log->id, -r);
    }
    return 0;
}

/* Resets the stream offsets when `attempt` changes: a new attempt truncates the files, and may refill them
 * before the truncation is seen. */
static int check_attempt(ExecutorClient *client, Log *log) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_get_task(client, log->id, executor_blocking(&reply));
    if (r < 0)
        return r;
    if (reply->tasks->attempt != log->attempt && log->attempt > 0) {
        print_message("Task %" PRIu64 ", attempt %" PRIu32 ":", log->id, reply->tasks->attempt);
        log->streams[0].offset = log->streams[1].offset = 0;
    }
    log->attempt = reply->tasks->attempt;
    log->omitted_bytes = reply->tasks->omitted_output_bytes;
    log->next_attempt_check = log->attempt > 0 ? deadline_after(ATTEMPT_CHECK_USEC) : 0;
    return 0;
}

/* Returns a descriptor that is readable once either file has changed. */
static int watch_streams(const Log *log) {
    _cleanup_close_ int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    for (size_t i = 0; fd >= 0 && i < ELEMENTSOF(log->streams); i++) {
        char path[32];
        snprintf(path, sizeof(path), "/proc/self/fd/%d", log->streams[i].fd);
        struct stat status;
        bool is_file = fstat(log->streams[i].fd, &status) == 0 && S_ISREG(status.st_mode);
        if (is_file && inotify_add_watch(fd, path, IN_MODIFY) < 0)
            return -errno;
    }
    return fd < 0 ? -errno : TAKE_FD(fd);
}

static void on_task_finished(const ExecutorReply *reply, void *userdata) {
    Log *log = userdata;
    log->is_waiting = false;
}

static int copy_until_end(ExecutorClient *client, Log *log, int inotify_fd) {
    int r =
        executor_client_wait(client, log->id, EXECUTOR_CLIENT_FOREVER, executor_async(on_task_finished, log));
    log->is_waiting = r == 0;
    for (bool changed = true; r == 0 && log->is_waiting;) {
        if (changed && now_usec(CLOCK_MONOTONIC) >= log->next_attempt_check)
            r = check_attempt(client, log);
        if (r == 0 && changed)
            r = log_copy(log);
        if (r == 0 && log->is_waiting)
            r = service_poll_with_timeout(client, inotify_fd, USEC_INFINITY, true);
        char events[4096];
        changed = read(inotify_fd, events, sizeof(events)) > 0;
    }
    return r;
}

/* Errors are ignored: a task that is deleted later is reported as missing. */
static void retain_remaining_tasks(ExecutorClient *client, const Listing *listing) {
    if (listing->retained_label)
        executor_client_retain_results(client, listing->retained_label, 0, listing->last_id,
                                       executor_blocking(NULL));
}

/* Follows the output until the task finishes or the connection is lost. */
static int follow_log(ExecutorClient *client, const Listing *listing, Log *log) {
    retain_remaining_tasks(client, listing); /* a reconnection does not restore it */
    log->next_attempt_check = 0;
    int r = log_open(client, log);
    if (r != 0)
        return r;
    _cleanup_close_ int inotify_fd = watch_streams(log);
    if (inotify_fd < 0)
        return print_error("Cannot watch the output: %s. See the limits in /proc/sys/fs/inotify.",
                           strerror(-inotify_fd));

    r = copy_until_end(client, log, inotify_fd);
    if (r == 0)
        r = check_attempt(client, log) ?: log_open(client, log);

    /* -ESRCH means that the task was deleted when it finished; the open descriptors still have its output. */
    return r == 0 || (r == -ESRCH && log->streams[1].fd >= 0) ? log_copy(log) : r;
}

static int print_log(ExecutorClient *client, const Listing *listing, const ExecutorTaskInfo *task,
                     uint64_t *ret_omitted_bytes) {
    *ret_omitted_bytes = task->omitted_output_bytes;
    if (task->output.data && task->error_output.data)
        return print_stored_output(task->id, false, task->output)
                   ?: print_stored_output(task->id, true, task->error_output);

    _cleanup_(log_close) Log log = {.id = task->id, .streams = {{.fd = -1}, {.is_error = true, .fd = -1}}};
    if (!follow || task->code >= 0)
        return CALL_WITH_RECONNECT(client, log_open(client, &log)) ?: log_copy(&log);
    int r = CALL_WITH_RECONNECT(client, follow_log(client, listing, &log));
    *ret_omitted_bytes = log.omitted_bytes;
    return r;
}

static int print_page(ExecutorClient *client, const ExecutorTaskInfo *tasks, size_t count, void *userdata) {
    Listing *listing = userdata;
    retain_remaining_tasks(client, listing);
    int r = 0;
    for (const ExecutorTaskInfo *task = tasks; r == 0 && task < tasks + count; task++, listing->count++) {
        if (listing->with_headings) {
            _cleanup_free_ char *command = format_command(task->argv);
            printf("%s%s==> %" PRIu64 ": %s <==%s\n", listing->count > 0 ? "\n" : "",
                   get_colour_sequence(stdout, COLOUR_BOLD), task->id, command,
                   get_colour_sequence(stdout, COLOUR_NONE));
        }
        if (task->attached && task->output_bytes == 0) {
            flush_output();
            print_message("Task %" PRIu64 " is a `run`: its output goes to its caller, and is not stored.",
                          task->id);
        } else if (!follow && !listing->with_headings && task->code < 0 && task->attempt == 0)
            print_message("Task %" PRIu64 " has not started. `executorctl logs -f %" PRIu64 "` waits for it.",
                          task->id, task->id);
        uint64_t omitted_bytes;
        r = print_log(client, listing, task, &omitted_bytes);
        listing->last_id = task->id;
        if (r == 0 && omitted_bytes > 0)
            listing->status = print_error("The output of task %" PRIu64 " is incomplete: %" PRIu64
                                          " bytes were omitted, over the OutputLimit of '%s'.",
                                          task->id, omitted_bytes, task->executor);
    }
    return r;
}

/* Prints the tasks of the batch, and with --follow also those that its items get later. */
static int print_batch_tasks(ExecutorClient *client, Selection *selection, Listing *listing,
                             ExecutorReply **reply) {
    ExecutorTaskFilter *filter = &selection->filter;
    for (;;) {
        const ExecutorBatchInfo *batch = (*reply)->batches;
        bool expects_tasks = batch_count_pending(batch, filter) > 0 || batch_is_reading(batch);
        bool waits = expects_tasks && follow && filter->states == 0;
        int r = expects_tasks && !waits ? selection_exclude_later_tasks(client, selection) : 0;
        r = r ?: selection_visit_own_pages(client, selection, print_page, listing);
        if (r != 0 || !waits)
            return r;

        if (TAKE(filter->after_id, listing->last_id) == listing->last_id) {
            flush_output();
            r = service_poll_with_timeout(client, -1, NEW_TASK_CHECK_USEC, true);
        }
        *reply = executor_reply_free(*reply);
        r = r == 0 || connection_was_lost(r) ? batch_get(client, filter->label, reply) : r;
        if (r != 0)
            return r;
    }
}

static int print_batch_logs(ExecutorClient *client, Selection *selection, Listing *listing,
                            ExecutorReply **reply) {
    /* The deleted tasks are counted first, because those that have been printed are no longer retained. */
    const char *label = listing->retained_label = selection->filter.label;
    uint64_t deleted[EXECUTOR_TASK_STATE_COUNT];
    retain_remaining_tasks(client, listing);
    int r = batch_count_deleted(client, (*reply)->batches, &selection->filter, deleted)
                ?: print_batch_tasks(client, selection, listing, reply);
    if (r != 0)
        return r;

    flush_output();
    if (history_print_deleted(deleted))
        r = EXIT_OTHER_FAILURE;
    uint64_t pending_count = batch_count_pending((*reply)->batches, &selection->filter);
    if (pending_count > 0) {
        _cleanup_free_ char *selector = format_label_option("--label", label);
        r = print_error("%" PRIu64 " item%s no task yet. `executorctl logs -f %s` waits for all.",
                        pending_count, pending_count == 1 ? " has" : "s have", selector);
    }
    if (batch_is_abandoned((*reply)->batches))
        batch_print_abandoned(label);
    return r;
}

/* Retains the tasks with the same executor and label as each of `tasks`, until this process exits. */
static int retain_page(ExecutorClient *client, const ExecutorTaskInfo *tasks, size_t count, void *unused) {
    for (const ExecutorTaskInfo *task = tasks; task < tasks + count; task++)
        if (task == tasks || strcmp(task->executor, task[-1].executor) != 0 ||
            strcmp(task->label, task[-1].label) != 0)
            executor_client_retain_history(client, task->executor, task->label, executor_blocking(NULL));
    return 0;
}

static int print_task_logs(ExecutorClient *client, const Selection *selection, Listing *listing) {
    /* Later tasks may finish and be deleted while an earlier one is followed, so all are retained first. */
    int r = 0;
    if (follow && selection_get_ids(selection).count != 1) {
        Selection without_output = *selection;
        without_output.filter.with_output = false;
        r = selection_visit_own_pages(client, &without_output, retain_page, NULL);
    }
    return r ?: selection_visit_own_pages(client, selection, print_page, listing)
             ?: history_report_deleted(client, selection, EXIT_OTHER_FAILURE);
}

static int print_logs(ExecutorClient *client, char **arguments) {
    _cleanup_(selection_clear) Selection selection = {};
    _cleanup_reply_ ExecutorReply *batch = NULL;
    int r = selection_parse(arguments, &selection) ?: selection_require(client, &selection);
    if (r == 0 && selection.ids.size == 0)
        r = batch_find(client, selection.filter.label, &batch);
    if (r != 0)
        return r;

    selection.filter.with_output = true;
    Listing listing = {.with_headings = selection_get_ids(&selection).count != 1 && !global.json};
    r = batch ? print_batch_logs(client, &selection, &listing, &batch)
              : print_task_logs(client, &selection, &listing);
    if (r == 0 && listing.count == 0)
        print_message("No task matches. See `executorctl tasks`.");
    return r ?: listing.status;
}

const Verb verb_logs = {
    .name = "logs",
    .arguments = "[OPTIONS] [ID...]",
    .summary = "Print the output of tasks",
    .details = "One task's output comes byte for byte; several get a heading each. Standard\n"
               "error stored separately goes to standard error. The exit status is 125 if\n"
               "output was omitted, or the label has deleted tasks, or items with no task yet.\n",
    .examples = "executorctl logs 12\n"
                "executorctl logs -f \"$(executorctl submit make)\"\n"
                "executorctl logs --label gz --state failed\n",
    .options = {(const Option[]){
                    {'f', "follow", NULL, parse_flag_option, &follow, "Keep printing until the task ends"},
                    {'n', "lines", "N", parse_lines_option, &line_limit, "Start at the last N lines"},
                    {},
                },
                selection_option_table},
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .run = print_logs,
};
