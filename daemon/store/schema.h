/* Creating, checking and opening the store's file. */
#pragma once

#include "contract/errors.h"
#include "db.h"

/* Opens the store for writing, after creating or migrating it if needed. One that is corrupt or newer than
 * this program is left exactly as it is, and the error says what to do. */
int schema_open(const char *path, Db **ret, Error *error);

/* Commits nothing new, but has to write to do so. */
int schema_force_write(Db *db);
