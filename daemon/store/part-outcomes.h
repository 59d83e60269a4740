/* The outcomes of the items whose tasks have been deleted, and their counts. While a task exists its row is
 * the outcome, so running an item costs nothing here. */
#pragma once

#include "parts.h"
#include "task-insert.h"

/* Copies the outcome of a finished task that is about to be deleted. Returns 0 if it is no item's latest. */
int store_save_outcome(Db *db, uint64_t task_id);

/* Gives the items of `range`, which starts at the part's `next_item`, an outcome without a task. */
int store_add_outcome(Db *db, uint64_t part_id, ItemRange range, TaskState state, TaskCause cause);

/* Deletes the outcome at `first_item`, for a retry. */
int store_delete_outcome(Db *db, uint64_t part_id, uint64_t first_item);

/* Examines up to `limit` tasks and outcomes from *cursor on, and advances *cursor past them. Appends the
 * ItemRange of those that await the part's retry to `ranges`. Returns the number examined. */
int store_find_retry_ranges(Db *db, uint64_t part_id, uint64_t *cursor, size_t limit, Buffer *ranges);

/* The items that await a task, either their first or a retry. */
int store_count_pending_items(Db *db, uint64_t part_id, uint64_t *ret);
