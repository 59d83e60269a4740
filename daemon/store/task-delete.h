/* Deletes the rows of finished tasks. */
#pragma once

#include "db.h"

/* Also adds the tasks to the deleted counts, and returns their pages to the file system. Tasks without a
 * label are not counted if `have_expired`. Returns the number of tasks deleted. */
int store_delete_tasks(Db *db, const uint64_t *ids, size_t count, bool have_expired);
