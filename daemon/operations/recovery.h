/* Restores the executors and unfinished tasks from the store, the configuration files and the runners'
 * records. Every start of the daemon does this. */
#pragma once

#include "manager.h"

int manager_recover(Manager *manager, Error *error);
