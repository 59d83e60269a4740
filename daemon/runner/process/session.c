#include "session.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "basic/clock.h"
#include "basic/proc.h"
#include "tree.h"

#define SCAN_INTERVAL_MIN_USEC (2 * USEC_PER_MSEC)
#define SCAN_INTERVAL_MAX_USEC (500 * USEC_PER_MSEC)

/* However large the tree, scans take at most one part in this many of a CPU. */
#define SCAN_COST_FACTOR 20

#define OVERFLOW_TEXT_MAX sizeof(" and 4194304 more")

SessionWatch session_watch_init(pid_t id) {
    uint64_t now = now_usec(CLOCK_MONOTONIC), first_scan = now + SCAN_INTERVAL_MIN_USEC;
    return (SessionWatch){.id = id, .start_time = now, .earliest_scan = first_scan, .next_scan = first_scan};
}

void session_watch_advance_scan(SessionWatch *watch) {
    watch->next_scan = watch->earliest_scan;
}

static void describe_members(char out[static REMAINING_PROCESSES_MAX], const Buffer *members) {
    const ProcessStatus *statuses = (const ProcessStatus *)members->data;
    size_t length = 0, omitted_count = 0;
    out[0] = '\0';
    for (size_t i = 0; i < members->size / sizeof(ProcessStatus); i++) {
        if (statuses[i].is_zombie)
            continue;
        char item[64];
        size_t size =
            (size_t)snprintf(item, sizeof(item), "%s%s (pid %d%s)", length > 0 ? ", " : "", statuses[i].name,
                             statuses[i].pid, statuses[i].is_stopped ? ", stopped" : "");
        if (omitted_count > 0 || length + size + OVERFLOW_TEXT_MAX > REMAINING_PROCESSES_MAX)
            omitted_count++;
        else
            length = (size_t)(stpcpy(out + length, item) - out);
    }
    if (omitted_count > 0)
        snprintf(out + length, REMAINING_PROCESSES_MAX - length, " and %zu more", omitted_count);
}

bool session_watch_scan(SessionWatch *watch) {
    uint64_t scan_start = now_usec(CLOCK_THREAD_CPUTIME_ID);
    _cleanup_(buffer_clear) Buffer members = {};
    int r = tree_list_session(watch->id, &members);

    /* A member is missed if its parent, outside the session, exits during the walk. */
    if (r >= 0 && members.size == 0)
        r = tree_list_session(watch->id, &members);
    describe_members(watch->description, &members);

    uint64_t cost_usec = now_usec(CLOCK_THREAD_CPUTIME_ID) - scan_start, now = now_usec(CLOCK_MONOTONIC);
    uint64_t interval = MIN((now - watch->start_time) / 4, SCAN_INTERVAL_MAX_USEC);
    watch->earliest_scan = now + MAX(cost_usec * SCAN_COST_FACTOR, SCAN_INTERVAL_MIN_USEC);
    watch->next_scan = MAX(watch->earliest_scan, now + interval);
    return r < 0 || members.size > 0;
}
