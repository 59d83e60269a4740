/* LD_PRELOAD library that adds to CLOCK_REALTIME the seconds in the target of the link $WALL_CLOCK_OFFSET.
 * $SUSPENDED_SECONDS moves CLOCK_BOOTTIME, as a suspend does; kernel timers are unaffected. */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
int clock_gettime(clockid_t clock, struct timespec *now) {
    int r = (int)syscall(SYS_clock_gettime, clock, now), saved_errno = errno;
    const char *link = clock == CLOCK_REALTIME ? getenv("WALL_CLOCK_OFFSET") : NULL;
    char seconds[32] = "";
    if (r == 0 && link && readlink(link, seconds, sizeof(seconds) - 1) > 0)
        now->tv_sec += strtol(seconds, NULL, 10);
    if (r == 0 && clock == CLOCK_BOOTTIME)
        now->tv_sec += strtol(getenv("SUSPENDED_SECONDS") ?: "0", NULL, 10);
    errno = saved_errno;
    return r;
}
