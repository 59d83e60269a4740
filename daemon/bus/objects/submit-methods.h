/* The methods that create stored tasks: Submit, SubmitMany, Run, Retry and RetryWith. */
#pragma once

#include <systemd/sd-bus.h>

int method_submit(sd_bus_message *call, void *pool, sd_bus_error *ret_error);
int method_submit_many(sd_bus_message *call, void *pool, sd_bus_error *ret_error);
int method_run(sd_bus_message *call, void *pool, sd_bus_error *ret_error);

/* `view` is a TaskView. */
int method_retry(sd_bus_message *call, void *view, sd_bus_error *ret_error);
int method_retry_with(sd_bus_message *call, void *view, sd_bus_error *ret_error);
