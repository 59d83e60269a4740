/* Checks that what is written to the state directory will be there for the next daemon. */
#pragma once

#include <sys/types.h>

#include "basic/buffer.h"
#include "contract/errors.h"

/* Storage if `directory` is on a network file system, where SQLite's write-ahead log is unsafe. */
int store_check_file_system(const char *directory, Error *error);

typedef struct FileIdentity {
    Buffer path;
    dev_t device;
    ino_t inode;
} FileIdentity;

/* The database, its write-ahead log and the output directory. Each is held open, so its inode number cannot
 * be reused. */
typedef struct StoreFiles {
    FileIdentity files[3];
} StoreFiles;

/* Records which files the paths name now. Returns 0 or a negative errno. */
int store_files_init(StoreFiles *files, const char *store_path, const char *output_path);
void store_files_clear(StoreFiles *files);

/* Storage if one of them has been deleted or replaced since. Any thread. */
int store_files_check(const StoreFiles *files, Error *error);
