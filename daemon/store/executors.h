/* The executors' rows. Every executor that exists has one. */
#pragma once

#include "db.h"

typedef enum StoredRunState {
    STORED_RUNNING,
    STORED_SHUTDOWN,
    STORED_STOP,
} StoredRunState;

/* Borrowed for the length of the call that gives or takes it. */
typedef struct ExecutorRow {
    const char *name;
    bool created;
    Buffer settings;       /* NUL-terminated KEY=VALUE strings */
    const char *file_path; /* or NULL */
    Buffer file_settings;
    StoredRunState run_state;
    bool paused;
} ExecutorRow;

int store_load_executors(Db *db, int (*handler)(const ExecutorRow *row, void *userdata), void *userdata);

/* Each writes its part of the row, which it adds if it is missing. */
int store_save_settings(Db *db, const ExecutorRow *row); /* and `created` */
int store_save_file(Db *db, const ExecutorRow *row);
int store_save_run_state(Db *db, const ExecutorRow *row);

/* Also deletes its counts of deleted tasks without a label, which only its name could find. */
int store_delete_executor(Db *db, const char *name);
