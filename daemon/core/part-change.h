/* Changes to a part's row. Each reads the row back in its transaction, so Part.row follows the store in
 * commit order. A part makes no tasks while one is pending. Loop thread only. */
#pragma once

#include "part.h"

typedef struct PartChange PartChange;
struct PartChange {
    /* Set by the owner. `apply` is as StoreChange's, with `row` read just before; it is skipped if the part
     * has been deleted. `on_stored` may free the change; a negative `change.result` means that it was
     * rejected. */
    int (*apply)(PartChange *change, Db *db);
    void (*on_stored)(PartChange *change);

    StoreChange change;
    Part *part;
    PartRow row;
};

void part_change_commit(PartChange *change, Part *part, bool retry_on_error);

/* These changes are retried until they commit. They return 0 or -ENOMEM. */
typedef int PartUpdater(Db *db, const PartRow *row, uint64_t argument);
int part_update(Part *part, PartUpdater *updater, uint64_t argument);

/* Cancels the items that have no task, also those appended later, and ends a retry. */
int part_stop(Part *part, TaskCause cause);

/* Appends to `ids` the uint64_t id of each part that matches `filter` and has or may get such items. */
int parts_find_stoppable(Registry *registry, const TaskFilter *filter, Buffer *ids);

/* Sets whether the tasks that those parts make are held. Returns the number of parts, or -ENOMEM. */
int parts_set_held(Registry *registry, const TaskFilter *filter, bool is_held);
