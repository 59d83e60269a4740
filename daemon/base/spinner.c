#include "spinner.h"

#include <sched.h>
#include <sys/param.h>

#include "basic/clock.h"

#define SPIN_USEC 100
#define STARVED_USEC 1000 /* a sleeping thread would have been scheduled sooner */
#define POLLS_MIN 8       /* polls before SPIN_USEC applies, since yielded time is not wasted */
#define MISSES_MAX 10U

int spinner_run(Spinner *spinner, int (*poll_once)(void *userdata), void *userdata) {
    if (spinner->skip_count > 0) {
        spinner->skip_count--;
        return 0;
    }

    uint64_t start = now_usec(CLOCK_MONOTONIC), elapsed_usec = 0;
    int r = poll_once(userdata);
    for (unsigned poll_count = 0;
         r == 0 && elapsed_usec < (poll_count < POLLS_MIN ? STARVED_USEC : SPIN_USEC); poll_count++) {
        sched_yield();
        elapsed_usec = now_usec(CLOCK_MONOTONIC) - start;
        r = poll_once(userdata);
    }

    if (r != 0 && elapsed_usec < STARVED_USEC) {
        spinner->miss_count -= MIN(spinner->miss_count, 1);
    } else {
        spinner->skip_count = (1U << spinner->miss_count) - 1;
        spinner->miss_count = MIN(spinner->miss_count + 2, MISSES_MAX);
    }
    return r;
}
