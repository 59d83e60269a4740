#include "label-graph.h"

int store_batch_waits_for(Db *db, uid_t owner, const char *source, const char *target) {
    /* A row is an edge from `source` to `awaited`, and '' precedes a source's first edge. Each step is one
     * index lookup for the next edge, however many tasks share it. */
    static const char sql[] =
        "WITH RECURSIVE edges (source, awaited) AS (VALUES (?1, '')"
        " UNION SELECT awaited, '' FROM edges WHERE awaited != ''"
        " UNION SELECT source, (SELECT after_label FROM tasks INDEXED BY by_after_label"
        " WHERE label = source AND owner = ?2 AND after_label > awaited AND state = 0"
        " ORDER BY after_label LIMIT 1) FROM edges WHERE awaited IS NOT NULL"
        " UNION SELECT after_label, '' FROM edges CROSS JOIN parts CROSS JOIN part_definitions USING (id)"
        " WHERE awaited = '' AND label = source AND owner = ?2 AND after_label IS NOT NULL"
        " AND NOT stop_cause AND (NOT input_complete OR next_item < total_items)"
        " LIMIT 3 * 256) SELECT 1 FROM edges WHERE source = ?3 LIMIT 1";
    return db_query(db, sql, DB_VALUES(DB_TEXT(source), DB_INT(owner), DB_TEXT(target)), NULL, NULL);
}
