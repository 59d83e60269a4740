/* Applies the configuration files to the executors. Loop thread only. */
#pragma once

#include "manager.h"

/* Applies every valid file; an executor with an invalid file keeps its last valid settings. Replaces
 * manager->config_errors and manager->config_warnings, and fails with the first error. */
int manager_reload(Manager *manager, Error *error);

/* Retires an executor that only a file defined, once that file is deleted and the executor is idle. */
void reload_subscribe(Listener *listener, Registry *registry);
