/* Inserts the tasks of a part's items, and advances its cursor in the same transaction. So no crash can give
 * an item two tasks, or none. */
#pragma once

#include "task-insert.h"

/* With `is_retry` the tasks replace the items' tasks or outcomes. Returns 0, and stores nothing, if another
 * change has taken any of the items meanwhile. */
int store_insert_part_tasks(Db *db, const NewTasks *tasks, bool is_retry);
