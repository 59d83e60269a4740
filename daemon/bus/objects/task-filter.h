/* Reads the filter argument of the selection methods. A key is one row of `keys` in task-filter.c. The
 * functions return 0 or more, or a negative errno. */
#pragma once

#include <systemd/sd-bus.h>

#include "store/task-query.h"

int read_task_filter(sd_bus_message *call, TaskFilter *filter, Error *error);

/* For CountDeletedTasks, which takes a different set of keys. */
int read_deleted_task_filter(sd_bus_message *call, TaskFilter *filter, Error *error);

/* Reads an as of state names, and sets their bits in the unsigned at `states`. */
int read_state_set(sd_bus_message *call, void *states, Error *error);
