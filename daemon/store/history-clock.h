/* The clock that measures the age of finished tasks, in microseconds.
 *
 * It starts at the wall time of the store's creation and runs with CLOCK_BOOTTIME, so setting the wall clock
 * does not move it. Only the time between two boots has to be taken from the wall clock. */
#pragma once

#include "db.h"

/* Once, before other threads use the store: continues from the last saved reading. */
int history_clock_restore(Db *db);

uint64_t history_clock_now(void);

/* Saves the current reading, and adds `sequence_increment` to the last finish_sequence in the same row. */
int history_clock_save(Db *db, unsigned sequence_increment);
