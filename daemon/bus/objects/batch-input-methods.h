/* Executor1.CreatePart and Batch1.Append. */
#pragma once

#include <systemd/sd-bus.h>

int method_create_part(sd_bus_message *call, void *pool, sd_bus_error *ret_error);
int method_append_items(sd_bus_message *call, void *manager, sd_bus_error *ret_error);
