#include "disk-reserve.h"

#include <errno.h>
#include <fcntl.h>

#define RESERVE_BYTES (8 << 20)
#define RESERVE_STEP_BYTES (256 << 10)

int disk_reserve_open(DiskReserve *reserve, const char *store_path) {
    _cleanup_(buffer_clear) Buffer path = {};
    if (buffer_printf(&path, "%s-reserve", store_path) < 0)
        return -ENOMEM;
    reserve->fd = open(path.data, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return reserve->fd < 0 ? -errno : 0;
}

bool disk_reserve_allocate(DiskReserve *reserve) {
    for (; reserve->allocated_bytes < RESERVE_BYTES; reserve->allocated_bytes += RESERVE_STEP_BYTES) {
        int error = posix_fallocate(reserve->fd, reserve->allocated_bytes, RESERVE_STEP_BYTES);
        if (error == ENOSPC || error == EDQUOT)
            return false;
    }
    return true;
}

void disk_reserve_release(DiskReserve *reserve) {
    if (ftruncate(reserve->fd, 0) == 0)
        reserve->allocated_bytes = 0;
}

int disk_reserve_grow_database(DiskReserve *reserve, Db *db) {
    int64_t pages = 0;
    int r = db_query_integer(db, "PRAGMA page_count", NULL, &pages);
    if (r >= 0 && pages * STORE_PAGE_BYTES > reserve->database_bytes)
        r = db_allocate(db, STORE_PAGE_BYTES, pages * STORE_PAGE_BYTES);
    if (r >= 0)
        reserve->database_bytes = pages * STORE_PAGE_BYTES;
    return r;
}

void disk_reserve_reset_database_size(DiskReserve *reserve) {
    reserve->database_bytes = 0;
}
