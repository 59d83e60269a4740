/* A CLOCK_BOOTTIME time in microseconds that can be stored. A random offset derived from the boot id is
 * added, so a stamp of another boot is outside the range of this boot's stamps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Once, before the store is opened. */
void boot_stamp_init(const char *boot_id);

uint64_t boot_stamp_now(void);

/* Returns false, and leaves *ret_usec unchanged, if `stamp` is of another boot. */
bool boot_stamp_get_age(uint64_t stamp, uint64_t *ret_usec);
