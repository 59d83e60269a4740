/* Disk space that the store allocates in advance, so that it can still record results and deletions when the
 * disk is full. Only the thread that commits uses it. */
#pragma once

#include "db.h"

typedef struct DiskReserve {
    int fd;
    off_t allocated_bytes;
    int64_t database_bytes;
} DiskReserve;

/* Opens and truncates the file STORE-reserve, since opening the store needs free space too. */
int disk_reserve_open(DiskReserve *reserve, const char *store_path);

/* Allocates as much of the reserve as possible. Returns whether all of it is allocated. */
bool disk_reserve_allocate(DiskReserve *reserve);
void disk_reserve_release(DiskReserve *reserve);

/* Before a commit: grows the database file to its size after the next checkpoint, so that the write-ahead log
 * can always be checkpointed and truncated. */
int disk_reserve_grow_database(DiskReserve *reserve, Db *db);

/* After a rollback, which may have truncated the database file. */
void disk_reserve_reset_database_size(DiskReserve *reserve);
