#include "migration.h"

#include <errno.h>
#include <stdio.h>

#include "disk-reserve.h"
#include "formats.h"

/* One row for each table and index: its structure as SQLite understands it, however it was spelled. */
#define SCHEMA_OBJECTS                                                                                       \
    "SELECT type || ' ' || name || ' ' || tbl_name || ' ' || iif(type = 'table',"                            \
    " (SELECT group_concat(printf('%s %s %d %Q %d', name, type, \"notnull\", dflt_value, pk))"               \
    "  FROM pragma_table_info(object.name)),"                                                                \
    " (SELECT group_concat(cid) FROM pragma_index_info(object.name)) ||"                                     \
    " (SELECT printf(' %d %d', \"unique\", partial) FROM pragma_index_list(object.tbl_name)"                 \
    "  WHERE name = object.name))"                                                                           \
    " AS structure, name FROM sqlite_schema AS object"

typedef struct Comparison {
    Db *db;
    bool differs;
} Comparison;

static int compare_object(sqlite3_stmt *expected, void *userdata) {
    Comparison *comparison = userdata;
    int r = db_query(comparison->db, "SELECT 1 FROM (" SCHEMA_OBJECTS ") WHERE name = ?2 AND structure = ?1",
                     DB_VALUES(DB_TEXT(db_column_text(expected, 0)), DB_TEXT(db_column_text(expected, 1))),
                     NULL, NULL);
    comparison->differs = r == 0;
    return r < 0 ? r : comparison->differs;
}

int migration_check_schema(Db *db, int format) {
    _cleanup_(db_closep) Db *reference = NULL;
    int r = db_open(":memory:", true, &reference);
    for (int i = 0; r >= 0 && i < format; i++)
        r = db_run_script(reference, format_steps[i].definitions);

    Comparison comparison = {.db = db};
    if (r >= 0)
        r = db_query_once(reference, SCHEMA_OBJECTS, NULL, compare_object, &comparison);
    return r < 0 ? r : !comparison.differs;
}

int migration_write_format(Db *db, int format) {
    char sql[64];
    snprintf(sql, sizeof(sql), "PRAGMA user_version = %d", format);
    return db_run_script(db, sql);
}

static int apply_step(Db *db, const FormatStep *step) {
    int r = db_run_script(db, step->definitions);
    return r >= 0 && step->convert ? step->convert(db) : r;
}

int migration_run(Db *db, int format) {
    int r = db_run_script(db, "BEGIN IMMEDIATE");
    for (; r >= 0 && format < STORE_FORMAT; format++)
        r = apply_step(db, &format_steps[format]);
    if (r >= 0)
        r = migration_write_format(db, STORE_FORMAT);
    if (r >= 0)
        r = disk_reserve_grow_database(&(DiskReserve){}, db);
    if (r >= 0)
        r = db_run_script(db, "COMMIT");
    if (r < 0)
        db_roll_back(db);
    return r;
}
