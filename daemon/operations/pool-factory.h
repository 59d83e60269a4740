/* Allocates a Pool together with the per-pool state of every layer. A new member of PoolComponents is added
 * here. */
#pragma once

#include "manager.h"

/* Registers an unlisted pool without settings or an executor. Fill in its `config`, then call pool_open(). */
int pool_factory_create(Manager *manager, const char *name, bool is_created, Pool **ret, Error *error);
