/* Recognizing a store's format, and bringing it to the current one. */
#pragma once

#include "db.h"

/* Returns 1 if the store has every table and index of `format`, with exactly their columns, or else 0. Other
 * tables, such as those that a repair adds, are ignored. */
int migration_check_schema(Db *db, int format);

/* Applies all steps from `format` in one transaction, so after a failure the earlier release still opens the
 * store. */
int migration_run(Db *db, int format);

/* Writes the format number into the header, also if it is unchanged. */
int migration_write_format(Db *db, int format);
