#include "task-view.h"

#include "bus/access/authorization.h"
#include "bus/access/object-paths.h"
#include "bus/access/visibility.h"
#include "core/task-read.h"
#include "core/task.h"

int task_view_load(TaskView *view, Error *error) {
    if (view->is_loaded)
        return 0;
    int r = task_read(&view->manager->registry, view->id, false, &view->row, error);
    if (r < 0)
        return r;
    access_redact_task(access_get_caller(), &view->row);
    view->is_loaded = true;
    return 0;
}

int task_view_find(sd_bus *bus, const char *path, const char *interface, void *manager, void **ret_view,
                   sd_bus_error *ret_error) {
    static TaskView current_view;
    uint64_t id;
    if (!task_path_parse(path, &id))
        return 0;

    TaskView *view = &current_view;
    task_row_clear(&view->row);
    *view = (TaskView){.manager = manager, .id = id};
    *ret_view = view;

    Error error = {};
    return method_make_result(task_lookup(&view->manager->registry, view->id) ? 0
                                                                              : task_view_load(view, &error),
                              &error, ret_error);
}
