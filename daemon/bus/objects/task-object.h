/* org.executord.Task1: the vtable of its methods, and the handlers of those that control one task. */
#pragma once

#include <systemd/sd-bus.h>

#include "operations/manager.h"

int task_objects_add(Manager *manager, sd_bus *bus);
