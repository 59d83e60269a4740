/* Which batches wait for which, by the AfterLabel of their tasks and parts. */
#pragma once

#include <sys/types.h>

#include "db.h"

/* Returns 1 if `owner`'s batch `source` waits for `target`, directly or through others; else 0. The search
 * ends after about 256 batches, so that the loop thread may call it. */
int store_batch_waits_for(Db *db, uid_t owner, const char *source, const char *target);
