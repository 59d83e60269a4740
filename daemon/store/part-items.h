/* A part's items. A row holds a block of them, so that appending costs little more than writing the bytes. */
#pragma once

#include "contract/packed-items.h"
#include "db.h"

/* What an item adds to its part's stored bytes beyond its packed size: about the row of its outcome. */
#define ITEM_OVERHEAD_BYTES 64

/* Stores the packed `items` from `first_index`, which must be the part's item count, and updates the part. */
int store_append_items(Db *db, uint64_t part_id, uint64_t first_index, const Buffer *items, bool is_last);

/* Reads items, fastest in ascending order. Set `db`, and zero the other fields. */
typedef struct ItemReader {
    Db *db;
    uint64_t part_id;
    Buffer block;
    uint64_t next_index, end_index;
    size_t offset;
} ItemReader;

/* *ret is borrowed until the next call. -EUCLEAN if the item is missing or corrupt. */
int item_reader_read(ItemReader *reader, uint64_t part_id, uint64_t index, Buffer *ret);
void item_reader_clear(ItemReader *reader);
