/* Batch1.Suspend and Batch1.Continue. A suspension also ends with the caller's connection. */
#pragma once

#include <systemd/sd-bus.h>

int method_suspend_batch(sd_bus_message *call, void *manager, sd_bus_error *ret_error);
int method_continue_batch(sd_bus_message *call, void *manager, sd_bus_error *ret_error);
