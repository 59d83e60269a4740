/* One iteration stores input, prints a page of results, and sleeps if there is no more work.
 *
 * A stopped map cancels its tasks and continues the same loop, in which the service stores the remaining
 * items as cancelled, for --resume. A stopped `attach` just exits. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "connection/service.h"
#include "connection/signals.h"
#include "format/messages.h"
#include "map.h"

/* timeout(1) and sudo signal both this process and its group. Signals within this interval count as one. */
#define SIGNAL_DEBOUNCE_USEC (200 * USEC_PER_MSEC)

Map map_init(ExecutorClient *client, const MapOptions *options) {
    return (Map){
        .options = *options,
        .client = client,
        .output.pipe_fd = options->detach || isatty(STDOUT_FILENO) ? -1 : STDOUT_FILENO,
        .live.inotify_fd = -1,
        .loop.signal_fd = -1,
    };
}

void map_clear(Map *map) {
    free(map->executor);
    source_free(map->source);
    buffer_clear(&map->feed.fields);
    buffer_clear(&map->feed.items);
    free(map->feed.error_message);
    resume_clear(&map->resume);
    buffer_clear(&map->output.buffer);
    live_clear(&map->live);
}

/* Until then there is nothing to follow. */
static bool has_batch(const Map *map) {
    return feed_has_part(map) || !map->source || map->resume.awaits_earlier_tasks;
}

bool map_has_added_all(const Map *map) {
    return feed_is_finished(map) && !map->resume.needs_retry;
}

void map_request_stop(Map *map, StopReason reason) {
    map->loop.stop_reason = map->loop.stop_reason ?: reason;
}

/* The service continues the tasks if this connection ends. A lost connection shows in the next call. */
static void suspend_map(Map *map) {
    progress_hide(map);
    bool owns_tasks =
        has_batch(map) && !map->options.is_observer && !map->options.detach && !map->loop.stop_reason;
    int r = owns_tasks ? executor_client_suspend_batch(map->client, map->task.label, map->results.part,
                                                       executor_blocking(NULL))
                       : 0;
    if (r != 0)
        print_message("The tasks were not stopped: %s", executor_client_error(map->client));
    signals_suspend();
    if (owns_tasks && r == 0)
        executor_client_continue_batch(map->client, map->task.label, executor_blocking(NULL));
}

void map_handle_signals(Map *map) {
    for (int number; map->loop.signal_fd >= 0 && (number = signals_read_next());) {
        if (number == SIGTSTP)
            suspend_map(map);
        uint64_t now = now_usec(CLOCK_MONOTONIC);
        if (!signal_is_fatal(number) || now < map->loop.debounce_deadline_usec ||
            map->loop.fatal_signal_count++ > 0)
            continue;
        map->loop.debounce_deadline_usec = now + SIGNAL_DEBOUNCE_USEC;
        map->loop.stop_reason = STOP_SIGNAL;
        map->status = EXIT_SIGNAL_BASE + number;
    }
}

static bool follows_results(const Map *map) {
    return has_batch(map) &&
           (!map->options.detach || map->loop.is_stopping || map->resume.awaits_earlier_tasks);
}

static bool needs_stop(const Map *map) {
    return map->loop.stop_reason && !map->loop.is_stopping;
}

static bool is_done(const Map *map) {
    if (map->totals.is_final || map->loop.fatal_signal_count > 1 ||
        (map->options.is_observer && map->loop.stop_reason))
        return true;
    return !needs_stop(map) && !follows_results(map) && map_has_added_all(map);
}

static uint64_t get_next_deadline(const Map *map) {
    if (needs_stop(map) || feed_is_ready(map))
        return 0;
    uint64_t deadline = has_batch(map) ? totals_get_deadline(map) : USEC_INFINITY;
    if (resume_is_ready(map))
        deadline = MIN(deadline, map->resume.plain.next_attempt_usec);
    return follows_results(map) ? MIN(deadline, MIN(results_get_deadline(map), live_get_deadline(map)))
                                : deadline;
}

static int wait_for_events(Map *map) {
    struct pollfd events[] = {
        {.fd = executor_client_get_fd(map->client), .events = executor_client_get_events(map->client)},
        {.fd = map->loop.signal_fd, .events = POLLIN},
        {.fd = feed_get_fd(map), .events = POLLIN},
        {.fd = map->loop.stop_reason ? -1 : map->output.pipe_fd},
        {.fd = map->live.inotify_fd, .events = POLLIN},
    };
    uint64_t progress_deadline = progress_update(map), deadline = get_next_deadline(map);
    uint64_t usec = usec_sub(MIN(deadline, progress_deadline), now_usec(CLOCK_MONOTONIC));
    struct timespec duration = timespec_from_usec(MIN(usec, USEC_PER_DAY));
    if (events[0].fd >= 0 && executor_client_get_timeout(map->client) != 0)
        ppoll(events, ELEMENTSOF(events), &duration, NULL);
    int r = executor_client_process(map->client);
    map_handle_signals(map);
    if (events[3].revents && !events[2].revents)
        output_abort(map, EPIPE);
    return r;
}

static int stop_map(Map *map) {
    progress_hide(map);

    /* A part whose creation was not acknowledged may exist. */
    bool may_exist = has_batch(map) || map->options.resume || map->feed.key != 0;
    int r = may_exist ? executor_client_cancel_batch(map->client, map->task.label, map->results.part,
                                                     executor_blocking(NULL))
                      : 0;
    if (r != 0 && r != -ENOENT)
        return r;
    map->loop.is_stopping = true;
    resume_abort(map);
    if (map->loop.stop_reason == STOP_OUTPUT || map->feed.part == 0)
        feed_abort(map, 0);
    totals_invalidate(map, true);
    return 0;
}

static int run_iteration(Map *map) {
    int r = needs_stop(map) ? stop_map(map) : 0;
    r = r ?: resume_advance(map) ?: feed_advance(map);
    if (r == 0 && !needs_stop(map) && follows_results(map))
        r = results_advance(map) ?: live_advance(map);
    if (r == 0 && !needs_stop(map) && has_batch(map) && !is_done(map))
        r = totals_advance(map);
    return r != 0 || is_done(map) ? r : wait_for_events(map);
}

static int reconnect_map(Map *map) {
    output_prepare_message(map);
    int r;
    unsigned signals_before = map->loop.fatal_signal_count;
    while ((r = service_reconnect(map->client)) == -EINTR) {
        map_handle_signals(map);
        if (map->loop.fatal_signal_count > signals_before)
            return map->options.is_observer
                       ? map->status
                       : print_error("executord is not running, so nothing was cancelled.");
    }
    feed_handle_reconnection(map);
    results_expect_more(map);
    return r ?: has_batch(map) ? results_retain(map) : pool_restore(map);
}

int map_run(Map *map) {
    signal(SIGPIPE, SIG_IGN);
    map->loop.signal_fd = signals_catch();
    if (map->loop.signal_fd < 0)
        return print_error("Cannot catch signals: %s.", strerror(-map->loop.signal_fd));
    map->report.start_usec = now_usec(CLOCK_MONOTONIC);

    int r = live_open(map);
    while (r == 0 && !is_done(map))
        for (r = run_iteration(map); connection_was_lost(r);)
            r = reconnect_map(map);

    output_prepare_message(map);
    map_record_failure(map, r < 0 ? report_client_error(r, executor_client_error(map->client)) : r);
    report_summary(map);
    fflush(stdout);
    signals_reraise(map->status);
    return map->status;
}
