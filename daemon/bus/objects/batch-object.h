/* org.executord.Batch1, and Manager1.GetBatch. Every valid label has a path; a call fails with NoSuchBatch if
 * it has no batch. */
#pragma once

#include <systemd/sd-bus.h>

#include "operations/manager.h"

int batch_objects_add(Manager *manager, sd_bus *bus);

int method_get_batch(sd_bus_message *call, void *manager, sd_bus_error *ret_error);
