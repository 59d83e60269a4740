/* --line-buffer: follows the output files of the running tasks, and prints their complete lines. With -k it
 * follows only the task that is next in order. The rest of a task's output is printed with its result.
 *
 * No event reports that a task has started. The running tasks are listed after each result, and then at
 * growing intervals while some item is not followed. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "basic/clock.h"
#include "connection/reply.h"
#include "connection/service.h"
#include "contract/names.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "map.h"

#define SCAN_USEC_MIN (10 * USEC_PER_MSEC)
#define SCAN_USEC_MAX USEC_PER_SEC

/* Attempts start at least 1 s apart, so a scan this recent has seen the attempt that wrote to a file. */
#define ATTEMPT_CHECK_USEC (500 * USEC_PER_MSEC)

#define RESERVED_FD_COUNT 64

typedef struct LiveStream {
    ExecutorReply *file;
    int watch;
    off_t printed_size, searched_size; /* there is no newline in between */
} LiveStream;

typedef struct LiveTask {
    uint64_t id;
    uint32_t attempt, item_count;
    char *tag;
    LiveStream streams[STREAM_COUNT];
} LiveTask;

#define LIVE_TASK_FOREACH(task, live)                                                                        \
    for (LiveTask * (task) = (LiveTask *)(live)->tasks.data;                                                 \
         (task) && (char *)(task) < (live)->tasks.data + (live)->tasks.size; (task)++)

static LiveTask *find_task(const MapLive *live, uint64_t id) {
    LIVE_TASK_FOREACH(task, live)
    if (task->id == id)
        return task;
    return NULL;
}

static void clear_task(const MapLive *live, LiveTask *task) {
    free(task->tag);
    for (LiveStream *stream = task->streams; stream < task->streams + STREAM_COUNT; stream++) {
        if (stream->watch > 0)
            inotify_rm_watch(live->inotify_fd, stream->watch);
        executor_reply_free(stream->file);
    }
}

void live_clear(MapLive *live) {
    LIVE_TASK_FOREACH(task, live)
    clear_task(live, task);
    buffer_clear(&live->tasks);
    closep(&live->inotify_fd);
}

void live_get_offsets(const Map *map, const ExecutorItemResult *result,
                      off_t ret_offsets[static STREAM_COUNT]) {
    const LiveTask *task = find_task(&map->live, result->id);
    for (int i = 0; i < STREAM_COUNT; i++)
        ret_offsets[i] = task && task->attempt == result->attempt ? task->streams[i].printed_size : 0;
}

void live_remove_task(Map *map, uint64_t id) {
    LiveTask *task = find_task(&map->live, id);
    if (!task)
        return;
    clear_task(&map->live, task);
    map->live.tasks.size -= sizeof(*task);
    *task = *(LiveTask *)(map->live.tasks.data + map->live.tasks.size);
}

void live_request_scan(Map *map) {
    map->live.needs_scan = true;
    map->live.scan_interval_usec = SCAN_USEC_MIN;
}

uint64_t live_get_deadline(const Map *map) {
    const MapLive *live = &map->live;
    if (!map->options.line_buffer)
        return USEC_INFINITY;
    uint64_t followed_count = 0;
    LIVE_TASK_FOREACH(task, live)
    followed_count += task->item_count;
    bool follows_all = map->options.keep_order
                           ? followed_count > 0
                           : followed_count >= totals_count_unfinished(map) && !map->totals.is_input_open;
    return live->needs_scan || !follows_all ? live->last_scan_usec + live->scan_interval_usec : USEC_INFINITY;
}

static int open_streams(Map *map, LiveTask *task) {
    for (int i = 0; i < STREAM_COUNT; i++) {
        LiveStream *stream = &task->streams[i];
        int r = (i == 0 ? executor_client_open_output : executor_client_open_error_output)(
            map->client, task->id, executor_blocking(&stream->file));
        if (r != 0)
            return r;
        char path[32];
        snprintf(path, sizeof(path), "/proc/self/fd/%d", stream->file->fd);
        stream->watch = inotify_add_watch(map->live.inotify_fd, path, IN_MODIFY);
    }
    return 0;
}

static bool has_free_descriptors(const MapLive *live) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           live->tasks.size / sizeof(LiveTask) * STREAM_COUNT + RESERVED_FD_COUNT < limit.rlim_cur;
}

/* A task that cannot be followed is printed when it ends. */
static int follow_task(Map *map, const TaskRows *rows) {
    const ExecutorItemResult *result = rows->first;
    LiveTask *known = find_task(&map->live, result->id);
    if (known && TAKE(known->attempt, result->attempt) != result->attempt)
        for (int i = 0; i < STREAM_COUNT; i++)
            known->streams[i].printed_size = known->streams[i].searched_size = 0;
    if (known || !has_free_descriptors(&map->live))
        return 0;

    LiveTask task = {result->id, result->attempt, result->item_count, output_format_tag(map, rows)};
    int r = open_streams(map, &task);
    if (r == 0)
        check_oom(buffer_append(&map->live.tasks, &task, sizeof(task)));
    else
        clear_task(&map->live, &task);
    return connection_was_lost(r) ? r : 0;
}

static int scan_tasks(Map *map) {
    ExecutorResultFilter filter = results_make_filter(map);
    filter.from_part = map->results.next_print.part;
    filter.from_index = map->results.next_print.index;
    filter.states = map->options.keep_order ? 0 : EXECUTOR_TASKS_IN(EXECUTOR_TASK_RUNNING);
    filter.limit = map->options.keep_order ? 1 : LIST_PAGE_MAX;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_list_results(map->client, map->task.label, &filter, executor_blocking(&reply));

    size_t offset = 0;
    for (TaskRows rows; r == 0 && results_read_task(reply, &offset, &rows);)
        if (rows.first->state == EXECUTOR_TASK_RUNNING)
            r = follow_task(map, &rows);
    map->live.needs_scan = r != 0;
    map->live.last_scan_usec = now_usec(CLOCK_MONOTONIC);
    map->live.scan_interval_usec = MIN(MAX(map->live.scan_interval_usec * 2, SCAN_USEC_MIN), SCAN_USEC_MAX);
    return r;
}

/* Returns the offset after the last newline of the file, or stream->printed_size. */
static off_t find_line_end(LiveStream *stream) {
    struct stat status;
    if (fstat(stream->file->fd, &status) < 0 || status.st_size <= stream->searched_size)
        return stream->printed_size;
    char chunk[4096];
    for (off_t start = TAKE(stream->searched_size, status.st_size), end = status.st_size; end > start;) {
        size_t size = MIN((size_t)(end - start), sizeof(chunk));
        end -= (off_t)size;
        ssize_t n = pread(stream->file->fd, chunk, size, end);
        const char *newline = n > 0 ? memrchr(chunk, '\n', (size_t)n) : NULL;
        if (newline)
            return end + (newline - chunk) + 1;
    }
    return stream->printed_size;
}

static bool read_events(const MapLive *live) {
    char events[4096];
    bool has_events = false;
    while (read(live->inotify_fd, events, sizeof(events)) > 0)
        has_events = true;
    return has_events;
}

int live_advance(Map *map) {
    MapLive *live = &map->live;
    if (!map->options.line_buffer)
        return 0;
    bool has_events = read_events(live);
    uint64_t now = now_usec(CLOCK_MONOTONIC);
    bool should_scan =
        now >= live_get_deadline(map) || (has_events && now - live->last_scan_usec > ATTEMPT_CHECK_USEC);
    int r = should_scan ? scan_tasks(map) : 0;
    if (r != 0 || (!has_events && !should_scan))
        return r;

    LIVE_TASK_FOREACH(task, live)
    for (int i = 0; i < STREAM_COUNT; i++) {
        LiveStream *stream = &task->streams[i];
        output_print_lines(map, task->id, i, task->tag, stream->file->fd, &stream->printed_size,
                           find_line_end(stream));
    }
    output_flush(map);
    return 0;
}

int live_open(Map *map) {
    if (map->options.line_buffer && (map->live.inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) < 0)
        return print_error(
            "--line-buffer cannot watch the output: %s. See the limits in /proc/sys/fs/inotify.",
            strerror(errno));
    return 0;
}
