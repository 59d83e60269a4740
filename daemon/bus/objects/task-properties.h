/* The properties of org.executord.Task1, which are also the entries of ListTasks. A property is one row of
 * `properties` in task-properties.c. */
#pragma once

#include <systemd/sd-bus.h>

#include "operations/manager.h"
#include "store/task-query.h"

/* Its userdata is a TaskView. */
const sd_bus_vtable *task_properties_get_vtable(void);

/* A PropertyRuleLookup. */
int task_properties_find_rule(const char *name);

/* Appends the properties of `row` as an a{sv}. */
int task_append_properties(sd_bus_message *message, Manager *manager, const TaskRow *row, bool with_output);

/* Returns an upper bound on the bytes that task_append_properties() appends. */
size_t task_estimate_message_bytes(const TaskRow *row);
