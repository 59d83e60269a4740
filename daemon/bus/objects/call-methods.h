/* The methods that send requests to warm workers: Call, CallText and CallMany. */
#pragma once

#include <systemd/sd-bus.h>

int method_call(sd_bus_message *call, void *pool, sd_bus_error *ret_error);
int method_call_text(sd_bus_message *call, void *pool, sd_bus_error *ret_error);
int method_call_many(sd_bus_message *call, void *pool, sd_bus_error *ret_error);
