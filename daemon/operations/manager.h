/* The root object: it holds the process-wide state of every layer. Only operations/, the bus layer and the
 * wiring see it; lower layers get the part that they need. Loop thread only. */
#pragma once

#include "config/pool-config.h"
#include "core/pool.h"
#include "history/history.h"
#include "scheduler/dependency-set.h"
#include "storage.h"
#include "users/account.h"

typedef struct Manager {
    Context context;
    Accounts accounts;
    SharedConfig config;
    Registry registry;
    HistoryService history;
    DependencyIndex dependencies;
    StorageHealth storage;
    char **config_errors, **config_warnings; /* of the last reload */
} Manager;

/* Initializes *manager with the machine's limits. Changes no file, and starts no thread. */
int manager_init(Manager *manager, bool system, Error *error);

/* After manager_init(): creates the event loop and the directories, and opens the store. */
int manager_open(Manager *manager, Error *error);

static inline Manager *manager_from_pool(const Pool *pool) {
    return CONTAINER_OF(pool->registry, Manager, registry);
}
