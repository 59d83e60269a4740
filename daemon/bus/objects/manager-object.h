/* org.executord.Manager1: its methods and properties. */
#pragma once

#include <systemd/sd-bus.h>

#include "operations/manager.h"

int manager_object_add(Manager *manager, sd_bus *bus);

/* Broadcasts PropertiesChanged for the storage and configuration errors on the broker, if it is connected. */
void manager_emit_health_changed(const Manager *manager);
