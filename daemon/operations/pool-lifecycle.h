/* CreateExecutor and RemoveExecutor. `completion` is invoked once the change is committed. Loop thread only.
 */
#pragma once

#include "manager.h"

int pool_create(Manager *manager, const char *name, const Settings *settings, Completion completion,
                Error *error);

/* Also deletes the pool's finished tasks. Busy for the default executor, one with a file, or one that is not
 * idle. */
int pool_remove(Pool *pool, Completion completion, Error *error);
