/* Restores the parts of batches at start-up. */
#pragma once

#include "manager.h"

/* Call it after the pools are open, and before the tasks are restored. Returns 0 or more, or a negative
 * errno. */
int parts_recover(Manager *manager, Db *db);
