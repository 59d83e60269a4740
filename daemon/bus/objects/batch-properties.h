/* The properties of a batch. They come from a query on a reader thread, so Get and GetAll are answered later,
 * by batch_properties_handle_call(), and the vtable only declares them. */
#pragma once

#include "batch-request.h"
#include "store/batch-summary.h"

const sd_bus_vtable *batch_properties_get_vtable(void);

/* A fallback callback. Returns 0 for any call other than Get or GetAll on a batch. */
int batch_properties_handle_call(sd_bus_message *call, void *manager, sd_bus_error *ret_error);

/* Appends an a{sv}. Returns 0 or more, or a negative errno. */
int batch_append_properties(sd_bus_message *message, Registry *registry, const BatchSummary *summary);

int method_list_batches(sd_bus_message *call, void *manager, sd_bus_error *ret_error);
