/* Spin-waits briefly for an event before sleeping on it.
 *
 * A warm call passes through four threads, and waking each on an idle CPU costs more than their work. The
 * spinner yields between polls, and backs off exponentially after misses: at a low call rate, with slow
 * workers, or on a contended CPU. */
#pragma once

/* Zero-initialize it. Used by one thread. */
typedef struct Spinner {
    unsigned miss_count;
    unsigned skip_count;
} Spinner;

/* Calls `poll_once` until it returns non-zero, and returns that value. Returns 0 if the caller should sleep.
 */
int spinner_run(Spinner *spinner, int (*poll_once)(void *userdata), void *userdata);
