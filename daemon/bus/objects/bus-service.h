/* The daemon on D-Bus. It registers the objects and the access filter with the connection layer, and turns
 * the manager's events into signals.
 *
 * A submission arrives in connection/ (direct-peer.c or broker.c), is authorized by access/authorization.c,
 * and is read by submit-methods.c into a PendingSubmit, which passes it to submit_tasks() and sends the
 * reply.
 */
#pragma once

#include "operations/manager.h"

/* See server_start(). */
int bus_service_start(Manager *manager, Error *error);

/* Starts emitting signals for the manager's events. */
void bus_service_subscribe(Manager *manager);

/* See server_stop_listening(). */
void bus_service_stop_listening(void);
