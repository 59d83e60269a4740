#include "batch-summary.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "task-columns.h"
#include "task-filter.h"

#define RECORD_BYTES 700          /* the names and numbers of a batch or part in a message */
#define TEXT_BYTES_MAX (2U << 20) /* after this many, templates and columns are left out */
#define LIST_BYTES_MAX (8U << 20)

void batch_summary_clear(BatchSummary *summary) {
    for (size_t i = 0; i < batch_summary_get_part_count(summary); i++)
        part_definition_clear(&batch_summary_get_part(summary, i)->definition);
    buffer_clear(&summary->parts);
    free(summary->label);
    free(summary->user);
    *summary = (BatchSummary){};
}

uint64_t item_counts_sum(const ItemCounts *counts, unsigned states) {
    uint64_t sum = 0;
    for (TaskState state = 0; state < TASK_STATE_COUNT; state++)
        sum += states & (1U << state) ? counts->by_state[state] : 0;
    return sum;
}

size_t batch_summary_estimate_bytes(const BatchSummary *summary) {
    return (batch_summary_get_part_count(summary) + 1) * RECORD_BYTES + 2 * summary->text_bytes;
}

int store_index_labels_by_owner(Db *db) {
    return db_run(db,
                  "CREATE INDEX IF NOT EXISTS by_plain_label ON tasks (label, owner, priority)"
                  " WHERE label IS NOT NULL AND part = 0",
                  NULL);
}

int store_batch_exists(Db *db, uid_t owner, const char *label) {
    return db_query(db,
                    "SELECT 1 FROM parts WHERE label = ?1 AND owner = ?2 UNION ALL"
                    " SELECT 1 FROM tasks"
                    " WHERE label = ?1 AND owner = ?2 AND part = 0 UNION ALL"
                    " SELECT 1 FROM deleted_counts WHERE label = ?1 AND owner = ?2 AND label != '' LIMIT 1",
                    DB_VALUES(DB_TEXT(label), DB_INT(owner)), NULL, NULL);
}

int store_batch_has_positive_priority(Db *db, uid_t owner, const char *label) {
    return db_query(db,
                    "SELECT 1 FROM parts JOIN part_definitions USING (id)"
                    " WHERE label = ?1 AND owner = ?2 AND priority > 0 AND NOT erased UNION ALL"
                    " SELECT 1 FROM tasks WHERE label = ?1 AND owner = ?2"
                    " AND part = 0 AND priority > 0 AND state != 3 AND retried_as = 0 LIMIT 1",
                    DB_VALUES(DB_TEXT(label), DB_INT(owner)), NULL, NULL);
}

static void keep_earliest(uint64_t *earliest, uint64_t time) {
    if (time != 0 && (*earliest == 0 || time < *earliest))
        *earliest = time;
}

static int compare_part_id(const void *id, const void *part) {
    return COMPARE(*(const uint64_t *)id, ((const PartSummary *)part)->row.id);
}

static PartSummary *find_part(const BatchSummary *summary, uint64_t id) {
    return id == 0 || !summary->parts.data
               ? NULL
               : bsearch(&id, summary->parts.data, batch_summary_get_part_count(summary), sizeof(PartSummary),
                         compare_part_id);
}

typedef enum ItemKind {
    ITEM_OTHER,
    ITEM_PENDING,
    ITEM_DELETED,
} ItemKind;

/* `part` is NULL for plain tasks. */
static void add_items(BatchSummary *summary, PartSummary *part, ItemKind kind, TaskState state,
                      uint64_t count) {
    ItemCounts *all[] = {&summary->counts, part ? &part->counts : NULL};
    if (kind == ITEM_PENDING && part)
        state = part_row_get_pending_state(&part->row);
    for (size_t i = 0; i < ELEMENTSOF(all) && all[i]; i++) {
        all[i]->by_state[state] += count;
        all[i]->pending_count += kind == ITEM_PENDING ? count : 0;
        all[i]->deleted_count += kind == ITEM_DELETED ? count : 0;
    }
}

static int add_part(const PartRow *row, const PartIdentity *identity, void *userdata) {
    BatchSummary *summary = userdata;
    PartSummary part = {.row = *row};
    snprintf(part.executor, sizeof(part.executor), "%s", identity->executor);
    add_items(summary, &part, row->stop_cause ? ITEM_OTHER : ITEM_PENDING, TASK_CANCELLED,
              row->item_count - row->next_item);
    summary->is_input_complete &= row->is_input_complete;
    keep_earliest(&summary->start_time, row->create_time);
    summary->user = summary->user ?: strdup(identity->user);
    return buffer_append(&summary->parts, &part, sizeof(part));
}

static int add_task(sqlite3_stmt *row, void *userdata) {
    BatchSummary *summary = userdata;
    DbCursor cursor = {.row = row};
    TaskState state = task_column_read_state(&cursor);
    add_items(summary, find_part(summary, db_column_unsigned(row, 1)),
              sqlite3_column_int(row, 3) ? ITEM_PENDING : ITEM_OTHER, state, db_column_unsigned(row, 2));

    if (!task_state_is_final(state))
        summary->last_unfinished_id = MAX(summary->last_unfinished_id, db_column_unsigned(row, 4));
    keep_earliest(&summary->start_time, db_column_unsigned(row, 5));
    keep_earliest(&summary->first_attempt_time, db_column_unsigned(row, 6));
    summary->finish_time = MAX(summary->finish_time, db_column_unsigned(row, 7));
    return summary->user ? 0 : db_column_string(row, 8, &summary->user);
}

static int add_deleted(sqlite3_stmt *row, void *userdata) {
    BatchSummary *summary = userdata;
    TaskState state = task_column_read_state(&(DbCursor){.row = row});
    PartSummary *part = find_part(summary, db_column_unsigned(row, 1));
    uint64_t retry_count = db_column_unsigned(row, 3);
    add_items(summary, part, sqlite3_column_int(row, 5) ? ITEM_DELETED : ITEM_OTHER, state,
              db_column_unsigned(row, 2) - retry_count);
    add_items(summary, part, ITEM_PENDING, state, retry_count);
    summary->finish_time = MAX(summary->finish_time, db_column_unsigned(row, 4));
    return 0;
}

static int read_definitions(Db *db, BatchSummary *summary) {
    int r = 0;
    for (size_t i = batch_summary_get_part_count(summary);
         r >= 0 && summary->text_bytes < TEXT_BYTES_MAX && i-- > 0;) {
        PartSummary *part = batch_summary_get_part(summary, i);
        r = store_read_part_definition(db, part->row.id, false, &part->definition);
        if (r == 0)
            part_definition_clear(&part->definition);
        summary->text_bytes += part->definition.template.size + part->definition.columns.size;
    }
    return r;
}

static int read_summary(Db *db, BatchSummary *summary) {
    const DbValue *values = DB_VALUES(DB_TEXT(summary->label), DB_INT(summary->owner));
    int r = store_visit_parts(db, summary->owner, summary->label, add_part, summary);
    if (r >= 0)
        r = db_query(db,
                     "SELECT state, part, item_count, iif(state > 3 AND part, (SELECT " SQL_AWAITS_RETRY
                     " FROM parts WHERE parts.id = part), 0), id, submit_time, start_time, finish_time, user"
                     " FROM tasks INDEXED BY by_label WHERE label = ?1 AND owner = ?2 AND retried_as = 0",
                     values, add_task, summary);
    if (r >= 0)
        r = db_query(
            db,
            "SELECT state, part, count, retry_count, finish_time, had_task"
            " FROM parts JOIN part_counts ON part = id WHERE label = ?1 AND owner = ?2 UNION ALL"
            " SELECT state, 0, count, 0, finish_time, 1 FROM deleted_counts WHERE label = ?1 AND owner = ?2",
            values, add_deleted, summary);
    if (r >= 0)
        r = db_query_integer(db, "SELECT finish_sequence FROM high_water", NULL,
                             (int64_t *)&summary->finish_sequence);
    summary->start_time = summary->start_time ?: summary->finish_time;
    return r < 0 ? r : read_definitions(db, summary);
}

int store_summarize_batch(Db *db, uid_t owner, const char *label, BatchSummary *summary) {
    *summary = (BatchSummary){
        .owner = owner, .label = strdup(label), .is_input_complete = true, .text_bytes = strlen(label)};
    int r = summary->label ? db_run(db, "BEGIN", NULL) : -ENOMEM;
    int exists = r < 0 ? r : store_batch_exists(db, owner, label);
    r = exists > 0 ? read_summary(db, summary) : exists;
    if (r >= 0)
        r = db_run(db, "COMMIT", NULL);
    return r < 0 ? r : exists;
}

static int append_key(sqlite3_stmt *row, void *keys) {
    const char *label = db_column_text(row, 1) ?: "";
    return buffer_printf(keys, "%llu %s%c", (unsigned long long)db_column_unsigned(row, 0), label, '\0');
}

static int compare_start_times(const void *left, const void *right) {
    const BatchSummary *a = left, *b = right;
    return COMPARE(a->start_time, b->start_time) ?: strcmp(a->label, b->label);
}

int store_summarize_batches(Db *db, const uid_t *owner, Buffer *summaries) {
    _cleanup_(buffer_clear) Buffer keys = {};
    int r = db_query(db,
                     "SELECT owner, label FROM (SELECT owner, label, create_time AS time FROM parts UNION ALL"
                     " SELECT owner, label, max(submit_time) FROM tasks INDEXED BY by_label"
                     " WHERE label IS NOT NULL GROUP BY label, owner UNION ALL"
                     " SELECT owner, label, finish_time FROM deleted_counts WHERE label != '')"
                     " WHERE ?1 IS NULL OR owner = ?1 GROUP BY label, owner ORDER BY max(time) DESC LIMIT ?2",
                     DB_VALUES(DB_INT_OR_NULL(owner, *owner), DB_INT(LIST_PAGE_MAX)), append_key, &keys);

    size_t bytes = 0;
    for (const char *key = NULL; r >= 0 && bytes < LIST_BYTES_MAX && (key = nulstr_next(&keys, key));) {
        _cleanup_(batch_summary_clear) BatchSummary summary = {};
        r = store_summarize_batch(db, (uid_t)strtoul(key, NULL, 10), strchr(key, ' ') + 1, &summary);
        if (r <= 0)
            continue;
        bytes += batch_summary_estimate_bytes(&summary);
        r = buffer_append(summaries, &summary, sizeof(summary));
        if (r >= 0)
            summary = (BatchSummary){};
    }
    if (summaries->data)
        qsort(summaries->data, summaries->size / sizeof(BatchSummary), sizeof(BatchSummary),
              compare_start_times);
    return r;
}
