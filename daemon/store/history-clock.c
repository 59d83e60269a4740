#include "history-clock.h"

#include <sys/param.h>

#include "basic/clock.h"
#include "boot-stamp.h"

static uint64_t offset_from_boottime; /* modulo 2^64 */

static int read_current_time(sqlite3_stmt *row, void *userdata) {
    uint64_t saved_time = db_column_unsigned(row, 0), saved_wall_time = db_column_unsigned(row, 2), elapsed;

    /* The wall clock may have been wrong at the time of saving, so the shorter `elapsed` is used. */
    if (!boot_stamp_get_age(db_column_unsigned(row, 1), &elapsed))
        elapsed = usec_sub(now_usec(CLOCK_REALTIME), MAX(saved_time, saved_wall_time));
    *(uint64_t *)userdata = saved_time + elapsed;
    return 0;
}

int history_clock_restore(Db *db) {
    uint64_t now = now_usec(CLOCK_REALTIME);
    int r = db_query_once(db, "SELECT history_time, boot_stamp, wall_time FROM high_water", NULL,
                          read_current_time, &now);
    offset_from_boottime = now - now_usec(CLOCK_BOOTTIME);
    return r;
}

uint64_t history_clock_now(void) {
    return now_usec(CLOCK_BOOTTIME) + offset_from_boottime;
}

int history_clock_save(Db *db, unsigned sequence_increment) {
    return db_run(db,
                  "UPDATE high_water SET history_time = ?1, boot_stamp = ?2, wall_time = ?3,"
                  " finish_sequence = finish_sequence + ?4",
                  DB_VALUES(DB_INT(history_clock_now()), DB_INT(boot_stamp_now()),
                            DB_INT(now_usec(CLOCK_REALTIME)), DB_INT(sequence_increment)));
}
