/* Waiting for the rest of a command's session, once the command has exited.
 *
 * No event says that a process has called setsid(), or that one has exited whose parent is outside the
 * session. So the tree is scanned: often at first, since a daemon detaches within moments, and then less. */
#pragma once

#include <sys/types.h>

#include "runner/protocol/result.h"

typedef struct SessionWatch {
    pid_t id;
    uint64_t start_time; /* this and the next two are CLOCK_MONOTONIC */
    uint64_t earliest_scan;
    uint64_t next_scan;
    char description[REMAINING_PROCESSES_MAX]; /* of the members, as of the latest scan */
} SessionWatch;

/* Does no I/O. The first scan is due after SCAN_INTERVAL_MIN_USEC. */
SessionWatch session_watch_init(pid_t id);

/* Brings the next scan forward, after a child has exited. */
void session_watch_advance_scan(SessionWatch *watch);

/* Returns whether the session may still have a member, and sets `next_scan` and `description`. */
bool session_watch_scan(SessionWatch *watch);
