#include "task-read.h"

#include <inttypes.h>

static int check_found(const Registry *registry, Db *db, uint64_t id, int r, Error *error) {
    if (r != 0)
        return r < 0 ? store_set_read_error(db, r, error) : 0;
    return error_set(error, ERROR_NO_SUCH_TASK,
                     "There is no task %" PRIu64 "%s; `executorctl tasks` lists them.", id,
                     id > 0 && id <= registry->tasks.last_id ? " any more" : "");
}

int task_read(const Registry *registry, uint64_t id, bool with_output, TaskRow *ret, Error *error) {
    Db *db = store_get_loop_db(registry->context->store);
    return check_found(registry, db, id, store_read_task(db, id, with_output, ret), error);
}

int task_read_status(const Registry *registry, uint64_t id, TaskStatusRow *ret, Error *error) {
    Db *db = store_get_loop_db(registry->context->store);
    return check_found(registry, db, id, store_read_task_status(db, id, ret), error);
}
