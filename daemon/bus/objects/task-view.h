/* The userdata of a task's methods and properties: the task whose object is being called. */
#pragma once

#include <systemd/sd-bus.h>

#include "operations/manager.h"
#include "store/task-query.h"

typedef struct TaskView {
    Manager *manager;
    uint64_t id;
    bool is_loaded;
    TaskRow row; /* read when a property first needs it, and redacted for the caller */
} TaskView;

/* An sd_bus_object_find_t. *ret_view is valid until the next call. */
int task_view_find(sd_bus *bus, const char *path, const char *interface, void *manager, void **ret_view,
                   sd_bus_error *ret_error);

/* Reads `row`, unless it is loaded. */
int task_view_load(TaskView *view, Error *error);
