#include "boot-stamp.h"

#include <stdlib.h>

#include "basic/clock.h"

static uint64_t origin;

/* The first two groups of the UUID are 48 random bits. The top bit stays clear, for SQLite. */
void boot_stamp_init(const char *boot_id) {
    char *dash;
    uint64_t first = strtoull(boot_id, &dash, 16);
    origin = first << 30 | strtoull(dash + 1, NULL, 16) << 14;
}

uint64_t boot_stamp_now(void) {
    return origin + now_usec(CLOCK_BOOTTIME);
}

bool boot_stamp_get_age(uint64_t stamp, uint64_t *ret_usec) {
    uint64_t now = boot_stamp_now();
    if (stamp <= origin || stamp > now)
        return false;
    *ret_usec = now - stamp;
    return true;
}
