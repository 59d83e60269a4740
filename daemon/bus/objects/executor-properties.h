/* The properties of org.executord.Executor1, which are its settings and counters: reading them, changing them
 * and signalling their changes. */
#pragma once

#include <systemd/sd-bus.h>

#include "core/pool-status.h"
#include "operations/manager.h"

/* An sd_bus_object_find_t, for both of the interface's vtables. */
int executor_find_object(sd_bus *bus, const char *path, const char *interface, void *manager, void **ret_pool,
                         sd_bus_error *ret_error);

int executor_properties_add(Manager *manager, sd_bus *bus);

int method_configure(sd_bus_message *call, void *pool, sd_bus_error *ret_error);

/* These broadcast PropertiesChanged on the broker, if it is connected. */
void executor_emit_settings_changed(Pool *pool, SettingSet settings);
void executor_emit_status_changed(Pool *pool, const PoolStatus *before, const PoolStatus *after);
