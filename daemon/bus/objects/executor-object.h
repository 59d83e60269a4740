/* org.executord.Executor1: the vtable of its methods, and the handlers of those that neither submit nor
 * select tasks. */
#pragma once

#include <systemd/sd-bus.h>

#include "operations/manager.h"

int executor_objects_add(Manager *manager, sd_bus *bus);

/* Broadcasts InterfacesAdded or InterfacesRemoved on the broker, if it is connected. */
void executor_emit_listed(const Pool *pool, bool is_listed);
