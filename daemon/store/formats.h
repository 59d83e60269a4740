/* The store's formats. Each is defined by the step that makes it from the one before; format 0 is empty. */
#pragma once

#include "db.h"

#define STORE_FORMAT 3

typedef struct FormatStep {
    const char *definitions; /* SQL that changes the tables and indexes */
    int (*convert)(Db *db);  /* then converts the rows; may be NULL */
    const char *const
        *blob_columns; /* the added columns of TASK_BLOB_COLUMNS, NULL-terminated; may be NULL */
} FormatStep;

/* format_steps[N] takes format N to N + 1. A step that has been released never changes. */
extern const FormatStep format_steps[STORE_FORMAT];
