/* Batch1.ListResults. */
#pragma once

#include <systemd/sd-bus.h>

int method_list_results(sd_bus_message *call, void *manager, sd_bus_error *ret_error);
