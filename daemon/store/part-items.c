#include "part-items.h"

#include <errno.h>

#include "history-clock.h"

#define BLOCK_BYTES 16000

int store_append_items(Db *db, uint64_t part_id, uint64_t first_index, const Buffer *items, bool is_last) {
    uint64_t index = first_index;
    for (size_t start = 0, end = 0; start < items->size; start = end) {
        uint64_t count = 0;
        for (Buffer item; end - start < BLOCK_BYTES && packed_items_next(items, &end, &item);)
            count++;
        int r = count == 0 ? -EINVAL
                           : db_run(db, "REPLACE INTO part_items VALUES (?, ?, ?, ?)",
                                    DB_VALUES(DB_INT(part_id), DB_INT(index), DB_INT(count),
                                              DB_BLOB(items->data + start, end - start)));
        if (r < 0)
            return r;
        index += count;
    }
    return db_run(db,
                  "UPDATE parts SET total_items = ?2, stored_bytes = stored_bytes + ?3, input_complete = ?4,"
                  " change_time = ?5 WHERE id = ?1",
                  DB_VALUES(DB_INT(part_id), DB_INT(index),
                            DB_INT(items->size + (index - first_index) * ITEM_OVERHEAD_BYTES),
                            DB_INT(is_last), DB_INT(history_clock_now())));
}

static int read_block(sqlite3_stmt *row, void *userdata) {
    ItemReader *reader = userdata;
    reader->next_index = db_column_unsigned(row, 0);
    reader->end_index = reader->next_index + db_column_unsigned(row, 1);
    return db_column_buffer(row, 2, &reader->block);
}

int item_reader_read(ItemReader *reader, uint64_t part_id, uint64_t index, Buffer *ret) {
    if (part_id != reader->part_id || index < reader->next_index || index >= reader->end_index) {
        item_reader_clear(reader);
        reader->part_id = part_id;
        int r = db_query(reader->db,
                         "SELECT first_item, item_count, data FROM part_items"
                         " WHERE part = ?1 AND first_item <= ?2 ORDER BY first_item DESC LIMIT 1",
                         DB_VALUES(DB_INT(part_id), DB_INT(index)), read_block, reader);
        if (r < 0)
            return r;
    }

    for (; reader->next_index <= index; reader->next_index++)
        if (!packed_items_next(&reader->block, &reader->offset, ret))
            return -EUCLEAN;
    return 0;
}

void item_reader_clear(ItemReader *reader) {
    buffer_clear(&reader->block);
    *reader = (ItemReader){.db = reader->db};
}
