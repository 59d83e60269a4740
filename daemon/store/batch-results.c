#include "batch-results.h"

#include <errno.h>
#include <sys/param.h>

#include "batch-summary.h"
#include "part-items.h"
#include "task-columns.h"
#include "task-filter.h"

#define PAGE_BYTES_MAX (4U << 20)
#define ROW_BYTES 200

/* clang-format off */

/* The members of ChunkResult that both `tasks` and `part_outcomes` have, as X(member, type, SQL expression). */
#define CHUNK_FIELDS(X) \
    X(part_id,                          INTEGER, "part") \
    X(range.count,                      INTEGER, "item_count") \
    X(task.id,                          INTEGER, "id") \
    X(task.state,                       STATE,   "state") \
    X(task.cause,                       CAUSE,   "iif(state > 2, cause, 0)") \
    X(task.attempt,                     INTEGER, "attempt") \
    X(task.submit_time,                 INTEGER, "submit_time") \
    X(task.start_time,                  INTEGER, "start_time") \
    X(task.finish_time,                 INTEGER, "finish_time") \
    X(task.finish_sequence,             INTEGER, "finish_sequence") \
    X(task.result.exit_code,            INTEGER, "exit_code") \
    X(task.result.signal,               INTEGER, "signal") \
    X(task.result.cpu_usec,             INTEGER, "cpu_usec") \
    X(task.result.memory_peak,          INTEGER, "memory_peak") \
    X(task.result.output_bytes,         INTEGER, "output_bytes") \
    X(task.result.omitted_output_bytes, INTEGER, "omitted_output_bytes")

#define CHUNK_COLUMNS(first_item) \
    first_item ", iif(state > 3 AND part, (SELECT " SQL_AWAITS_RETRY " FROM parts WHERE parts.id = part), 0)" \
    CHUNK_FIELDS(SQL_EXPRESSION)

#define TASK_COLUMNS(first_item) CHUNK_COLUMNS(first_item) ", 0"
#define SELECT_OUTCOMES "SELECT " CHUNK_COLUMNS("first_item") ", 1 FROM part_outcomes"

#define LAST_CHUNK_START(table) \
    "coalesce((SELECT max(first_item) FROM " table " part = ?1 AND first_item <= ?2), 0)"

static const char chunk_start_sql[] =
    "SELECT max(" LAST_CHUNK_START("tasks INDEXED BY by_item WHERE " SQL_IS_ITEM_TASK " AND") ", "
    LAST_CHUNK_START("part_outcomes WHERE") ")";

#define SELECT_BY_INDEX(outcome_source) \
    "SELECT " TASK_COLUMNS("first_item") " FROM tasks INDEXED BY by_item WHERE " SQL_IS_ITEM_TASK \
    " AND part = ?1 AND first_item >= ?2 UNION ALL " \
    SELECT_OUTCOMES outcome_source " part = ?1 AND first_item >= ?2 ORDER BY 1"

static const char by_index_sql[] = SELECT_BY_INDEX(" WHERE");
static const char unsuccessful_by_index_sql[] =
    SELECT_BY_INDEX(" INDEXED BY unsuccessful_outcomes WHERE state != 3 AND");

/* clang-format on */

#define READ_FIELD(member, type, ...) COLUMN_READ_##type(&cursor, &chunk, member);

/* First `candidates` receives the numbers of up to `limit` chunks. Then those that fit in the page get their
 * items and output. */
typedef struct Listing {
    Db *db;
    const ResultFilter *filter;
    TaskFilter tasks; /* of the batch */
    ResultPage candidates;
    const PartRow *part; /* that is being listed by index */
    uint64_t from_index;
    bool is_complete;
    bool has_part, has_pending_items;
} Listing;

void result_page_clear(ResultPage *page) {
    for (size_t i = 0; i < result_page_get_chunk_count(page); i++) {
        task_row_clear(&result_page_get_chunk(page, i)->task);
        buffer_clear(&result_page_get_chunk(page, i)->items);
    }
    buffer_clear(&page->chunks);
    *page = (ResultPage){};
}

static ChunkResult make_taskless_chunk(const PartRow *part, ItemRange range, TaskCause cause) {
    TaskState state = cause ? TASK_CANCELLED : part_row_get_pending_state(part);
    return (ChunkResult){part->id, range, .task = {.state = state, .cause = cause, .result.exit_code = -1}};
}

static bool has_state(const ResultFilter *filter, TaskState state) {
    return (filter->states ?: STATES_ALL) & (1U << state);
}

/* Returns as a DbRowHandler. */
static int add_candidate(Listing *listing, ChunkResult chunk) {
    const ResultFilter *filter = listing->filter;
    if (chunk.range.first + chunk.range.count <= listing->from_index)
        return 0;
    if (filter->until_unfinished && !task_state_is_final(chunk.task.state))
        listing->is_complete = true;
    if (listing->is_complete || !has_state(filter, chunk.task.state))
        return listing->is_complete;

    chunk.first_index = MAX(chunk.range.first, listing->from_index);
    listing->candidates.row_count += filter->per_task ? 1 : chunk.range.count;
    listing->is_complete = !filter->by_sequence && listing->candidates.row_count >= filter->limit;
    return buffer_append(&listing->candidates.chunks, &chunk, sizeof(chunk)) ?: listing->is_complete;
}

static int read_candidate(sqlite3_stmt *row, void *userdata) {
    Listing *listing = userdata;
    DbCursor cursor = {.row = row};
    ChunkResult chunk = {.range.first = (uint64_t)db_cursor_read_integer(&cursor)};
    bool awaits_retry = db_cursor_read_integer(&cursor);
    CHUNK_FIELDS(READ_FIELD)
    chunk.is_deleted = db_cursor_read_integer(&cursor) && chunk.task.id != 0;

    /* By finishing order it stays a candidate, since it used up a row of the query's limit. */
    if (awaits_retry && listing->part)
        chunk = make_taskless_chunk(listing->part, chunk.range, CAUSE_NONE);
    else if (awaits_retry)
        chunk.range.count = 0;
    if (listing->filter->by_sequence)
        return buffer_append(&listing->candidates.chunks, &chunk, sizeof(chunk));
    return add_candidate(listing, chunk);
}

static int find_by_index(Listing *listing, const PartRow *part) {
    const ResultFilter *filter = listing->filter;
    listing->part = part;
    listing->from_index = filter->part_id || part->id == filter->from_part_id ? filter->from_index : 0;

    int64_t start = 0;
    int r =
        db_query_integer(listing->db, chunk_start_sql,
                         DB_VALUES(DB_INT(part->id), DB_INT(MIN(listing->from_index, INT64_MAX))), &start);
    if (r >= 0)
        r = db_query(listing->db,
                     has_state(filter, TASK_SUCCEEDED) ? by_index_sql : unsuccessful_by_index_sql,
                     DB_VALUES(DB_INT(part->id), DB_INT(start)), read_candidate, listing);

    for (uint64_t index = MAX(part->next_item, listing->from_index);
         r >= 0 && !listing->is_complete && index < part->item_count; index++) {
        ChunkResult chunk = make_taskless_chunk(part, (ItemRange){index, 1}, part->stop_cause);
        r = add_candidate(listing, chunk);
        if (!has_state(filter, chunk.task.state))
            break;
    }
    return r;
}

static int visit_part(const PartRow *part, const PartIdentity *identity, void *userdata) {
    Listing *listing = userdata;
    const ResultFilter *filter = listing->filter;
    if (filter->part_id && part->id != filter->part_id)
        return 0;
    listing->has_part = true;
    listing->has_pending_items |= part_row_get_pending_count(part) > 0 || part->retry_states;

    int r = 0;
    if (filter->by_sequence)
        r = db_query(listing->db,
                     SELECT_OUTCOMES " INDEXED BY outcomes_by_finish WHERE part = ?1 AND finish_sequence > ?2"
                                     " AND (?4 >> state) & 1 ORDER BY finish_sequence LIMIT ?3",
                     DB_VALUES(DB_INT(part->id), DB_INT(MIN(listing->tasks.finished_after, INT64_MAX)),
                               DB_INT(filter->limit), DB_INT(filter->states ?: STATES_ALL)),
                     read_candidate, listing);
    else if (!listing->is_complete && (filter->part_id || part->id >= filter->from_part_id))
        r = find_by_index(listing, part);
    return r < 0 ? r : 0;
}

static int find_tasks(Listing *listing) {
    const ResultFilter *filter = listing->filter;
    TaskFilter tasks = listing->tasks;
    tasks.limit = filter->limit;
    tasks.states = (filter->states ?: STATES_ALL) | (filter->until_unfinished ? STATES_UNFINISHED : 0);
    if (!filter->by_sequence) {
        if (filter->part_id || filter->from_part_id)
            return 0;
        tasks.by_part = true;
        tasks.after_id = filter->from_index > 0 ? filter->from_index - 1 : 0;
    }
    return task_filter_select(listing->db, TASK_COLUMNS("iif(part, first_item, id)"), &tasks, "",
                              read_candidate, listing);
}

static int compare_sequences(const void *a, const void *b) {
    return COMPARE(((const ChunkResult *)a)->task.finish_sequence,
                   ((const ChunkResult *)b)->task.finish_sequence);
}

static int read_details(sqlite3_stmt *row, void *userdata) {
    ChunkResult *chunk = userdata;
    TaskResultRow *result = &chunk->task.result;
    DbCursor cursor = {.row = row};
    result->error = db_cursor_copy_text(&cursor);
    int64_t files = db_cursor_read_integer(&cursor);
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        result->output_in_file[stream] = files & (1 << stream);
        result->output[stream] = db_cursor_copy_blob(&cursor);
    }
    _cleanup_(buffer_clear) Buffer argv = db_cursor_copy_blob(&cursor);
    if (chunk->part_id != 0 || cursor.error)
        return cursor.error;
    bool is_valid = argv.size > 0 && argv.data[argv.size - 1] == '\0';
    return packed_items_append(&chunk->items, is_valid ? &argv : &(Buffer){.data = (char[]){""}, .size = 1});
}

static int add_to_page(const Listing *listing, ItemReader *reader, const ChunkResult *candidate,
                       ResultPage *page) {
    int r = buffer_append(&page->chunks, candidate, sizeof(*candidate));
    if (r < 0)
        return r;

    ChunkResult *chunk = result_page_get_chunk(page, result_page_get_chunk_count(page) - 1);
    if (chunk->task.id != 0 && !chunk->is_deleted)
        r = db_query(listing->db,
                     "SELECT error, output_files, iif(?2, output, NULL), iif(?2, error_output, NULL),"
                     " iif(part, NULL, argv) FROM tasks WHERE id = ?1",
                     DB_VALUES(DB_INT(chunk->task.id), DB_INT(listing->filter->with_output)), read_details,
                     chunk);

    uint64_t end =
        listing->filter->per_task ? chunk->first_index + 1 : chunk->range.first + chunk->range.count;
    for (uint64_t index = chunk->first_index; r >= 0 && chunk->part_id != 0 && index < end; index++) {
        Buffer item;
        r = item_reader_read(reader, chunk->part_id, index, &item)
                ?: packed_items_append(&chunk->items, &item);
    }

    const TaskResultRow *result = &chunk->task.result;
    page->row_count += end - chunk->first_index;
    page->bytes += (end - chunk->first_index) * ROW_BYTES + 2 * chunk->items.size +
                   strlen(result->error ?: "") + result->output[STREAM_OUTPUT].size +
                   result->output[STREAM_ERROR].size;
    return r;
}

static int fill_page(Listing *listing, ResultPage *page) {
    const ResultFilter *filter = listing->filter;
    ResultPage *candidates = &listing->candidates;
    size_t count = result_page_get_chunk_count(candidates);
    if (filter->by_sequence && count > 0)
        qsort(candidates->chunks.data, count, sizeof(ChunkResult), compare_sequences);

    _cleanup_(item_reader_clear) ItemReader reader = {.db = listing->db};
    int r = 0;
    for (size_t i = 0; r >= 0 && i < MIN(count, filter->limit) && page->row_count < filter->limit &&
                       page->bytes < PAGE_BYTES_MAX;
         i++) {
        ChunkResult *chunk = result_page_get_chunk(candidates, i);
        chunk->first_index = MAX(chunk->first_index, chunk->range.first);
        listing->tasks.finished_after = chunk->task.finish_sequence;
        if (chunk->range.count > 0)
            r = add_to_page(listing, &reader, chunk, page);
    }
    return r;
}

static int read_page(Listing *listing, ResultPage *page) {
    int r;
    do {
        result_page_clear(&listing->candidates);
        r = find_tasks(listing);
        if (r >= 0)
            r = store_visit_parts(listing->db, listing->tasks.owner, listing->tasks.label, visit_part,
                                  listing);
        if (r >= 0)
            r = fill_page(listing, page);
    } while (r >= 0 && page->row_count == 0 && listing->candidates.chunks.size > 0);
    if (r < 0 || page->row_count > 0)
        return r;

    TaskFilter unfinished = listing->tasks;
    unfinished.states = STATES_UNFINISHED;
    unfinished.by_sequence = false;
    r = listing->has_pending_items
            ? 1
            : task_filter_select(listing->db, "1", &unfinished, " LIMIT 1", NULL, NULL);
    page->has_unfinished = r > 0;
    return r;
}

int store_list_results(Db *db, uid_t owner, const char *label, const ResultFilter *filter, ResultPage *page) {
    Listing listing = {
        .db = db,
        .filter = filter,
        .tasks = {.label = (char *)label,
                  .by_owner = true,
                  .owner = owner,
                  .by_retried = true,
                  .by_part = filter->part_id != 0,
                  .part_id = filter->part_id,
                  .by_sequence = filter->by_sequence,
                  .finished_after = filter->finished_after},
    };
    int r = db_run(db, "BEGIN", NULL);
    int exists = r < 0 ? r : store_batch_exists(db, owner, label);
    r = exists > 0 ? read_page(&listing, page) : exists;
    result_page_clear(&listing.candidates);
    if (r >= 0)
        r = db_run(db, "COMMIT", NULL);
    return r < 0 ? r : exists && (listing.has_part || !filter->part_id);
}
