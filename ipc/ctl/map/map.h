/* The state and functions that `executorctl map` and `executorctl attach` share. The service keeps the batch:
 * map appends items to one of its parts, and both verbs follow its results. A function that returns int
 * returns a status. */
#pragma once

#include "basic/buffer.h"
#include "executor-client.h"
#include "options/option.h"
#include "source.h"

#define STREAM_COUNT 2 /* standard output and standard error */

typedef struct JobCount {
    uint32_t count;   /* 0 without -j */
    bool is_relative; /* to the number of CPUs */
} JobCount;

typedef struct MapOptions {
    bool keep_order, tag, line_buffer, halt, dry_run, detach;
    JobCount jobs;
    const char *resume;
    bool is_observer; /* for attach, which changes nothing */
} MapOptions;

typedef enum StopReason {
    STOP_NONE,
    STOP_SIGNAL,
    STOP_HALT,
    STOP_OUTPUT,    /* it cannot be written */
    STOP_CANCELLED, /* the service accepts no more items to run */
} StopReason;

/* feed.c */
typedef struct MapFeed {
    uint64_t part, key;             /* `part` is 0 until it exists */
    uint64_t first_sequence_number; /* 0 unless the part continues a complete one */
    uint64_t item_count;            /* of the part, as acknowledged */
    uint64_t added_count;           /* of those, by this run */
    Buffer fields,
        items;           /* of the next call; the ExecutorBytes in `items` get their `data` when it is made */
    size_t call_size;    /* towards EXECUTOR_CLIENT_APPEND_BYTES */
    const char *outcome; /* of `items` */
    bool is_in_flight, is_last_in_flight;
    bool is_complete; /* the part's input */
    bool is_writer;   /* on this connection */
    bool has_failed;
    int error; /* of the last reply, until it is reported */
    char *error_message;
} MapFeed;

typedef struct StoredItems StoredItems;
typedef struct JournalImport JournalImport;

/* plain-retries.c */
typedef struct PlainRetries {
    Buffer ids; /* of uint64_t */
    size_t next_index;
    uint64_t next_attempt_usec, blocked_since_usec;
    bool is_loaded; /* only for a bounded queue */
} PlainRetries;

/* resume.c */
typedef struct MapResume {
    PlainRetries plain;
    StoredItems *stored;       /* NULL once the input has matched all of them */
    JournalImport *journal;    /* or NULL */
    bool awaits_earlier_tasks; /* they must finish before anything else starts */
    bool needs_retry;
    bool has_incomplete_part;
} MapResume;

typedef struct ItemPosition {
    uint64_t part, index;
} ItemPosition;

/* results.c */
typedef struct MapResults {
    uint64_t part;                              /* the one that is followed, or 0 for the whole batch */
    uint64_t start_sequence, finish_sequence;   /* the results in between have been counted */
    uint64_t counts[EXECUTOR_TASK_STATE_COUNT]; /* of items that finished in this run */
    uint64_t deleted_output_count;
    uint64_t next_collection_usec;
    bool needs_collection;
    bool is_waiting; /* a call is in flight that ends at the next result */
    bool is_drained; /* the last page was empty, and no result is expected until more work is added */

    /* With -k. Once next_print is past `checkpoint`, everything up to checkpoint_sequence is printed. */
    ItemPosition next_print, last_counted, checkpoint;
    uint64_t checkpoint_sequence;
    uint64_t released_sequence; /* the history may delete the results up to this one */
} MapResults;

/* totals.c */
typedef struct MapTotals {
    uint64_t earlier_success_count; /* before this run */
    uint64_t total;                 /* of this run, without feed.added_count; modulo 2^64 */
    uint64_t items_per_hour;        /* as the service measures it, or 0 */
    uint64_t next_refresh_usec;
    uint64_t blocked_since_usec, admitted_count; /* for --block */
    bool is_stale, is_input_open;
    bool is_final;
} MapTotals;

/* output.c */
typedef struct MapOutput {
    Buffer buffer; /* not yet written to `buffer_fd` */
    int buffer_fd;
    int pipe_fd; /* standard output, if it is polled for a closed pipe; else -1 */
    bool is_muted;
    bool has_partial_line;  /* the last write to a terminal did not end with a newline */
    uint64_t deadline_usec; /* for writes after a fatal signal */
} MapOutput;

/* live-output.c */
typedef struct MapLive {
    Buffer tasks; /* of LiveTask */
    int inotify_fd;
    uint64_t last_scan_usec, scan_interval_usec;
    bool needs_scan;
} MapLive;

/* report.c */
typedef struct MapReport {
    uint64_t start_usec, next_progress_usec;
    uint64_t failure_count;
    bool is_progress_shown;
} MapReport;

/* loop.c */
typedef struct MapLoop {
    int signal_fd;
    unsigned fatal_signal_count;
    uint64_t debounce_deadline_usec;
    StopReason stop_reason;
    bool is_stopping; /* the tasks have been cancelled */
} MapLoop;

/* All times are CLOCK_MONOTONIC. */
typedef struct Map {
    MapOptions options;
    ExecutorClient *client;
    ExecutorTaskOptions task; /* always with a label */
    char *executor;
    bool has_created_pool;
    Source *source; /* NULL without a command */
    int status;     /* of the first failure */

    MapFeed feed;
    MapResume resume;
    MapResults results;
    MapTotals totals;
    MapOutput output;
    MapLive live;
    MapReport report;
    MapLoop loop;
} Map;

static inline void map_record_failure(Map *map, int status) {
    map->status = map->status ?: status;
}

/* The consecutive results of one task. There is only the first unless --tag needs the fields of all. */
typedef struct TaskRows {
    const ExecutorItemResult *first;
    size_t count;
} TaskRows;

/* loop.c */

/* The caller sets task.label. */
Map map_init(ExecutorClient *client, const MapOptions *options);
void map_clear(Map *map);

/* Stores items and prints results until all have finished or the map is stopped; then prints the summary.
 * Returns the exit status. */
int map_run(Map *map);

/* Handles pending signals. A fatal one sets loop.stop_reason. */
void map_handle_signals(Map *map);

/* The first `reason` applies. */
void map_request_stop(Map *map, StopReason reason);

/* Whether this run will add no more work to the batch. */
bool map_has_added_all(const Map *map);

/* dry-run.c */

int dry_run_print_commands(Map *map);

/* pool.c */

OptionParser parse_jobs_option; /* JobCount */

/* "map-" and a random suffix, which is the same on each call. */
const char *get_generated_name(void);

/* Sets `executor`, and creates it if it is temporary. `earlier` is that of the resumed run, or NULL. */
int pool_select(Map *map, const char *earlier);

/* Creates a temporary executor again. A restarted service removes one that has no work yet. */
int pool_restore(Map *map);

/* feed.c */

/* Reads the available input, and sends the next items unless a call is in flight. */
int feed_advance(Map *map);

/* The descriptor to poll for input, or -1; and whether feed_advance() has work without it. */
int feed_get_fd(const Map *map);
bool feed_is_ready(const Map *map);

bool feed_is_finished(const Map *map);

/* Whether all items that were taken from the source are stored. */
bool feed_is_flushed(const Map *map);

/* The number of items that were read and are not stored yet. */
uint64_t feed_count_unstored(const Map *map);

void feed_handle_reconnection(Map *map);

/* Appends to `part` if its input is incomplete. Otherwise the first new item creates a part whose key is the
 * id of `part`, and whose {#} starts at `sequence_number`. */
void feed_continue_part(Map *map, const ExecutorPartInfo *part, uint64_t sequence_number);

/* Whether a part exists that holds the start of the input. */
bool feed_has_part(const Map *map);

/* Stores no further items. */
void feed_abort(Map *map, int status);
void feed_print_notes(Map *map);

/* Returns pointers to the strings of `nulstr`, and a NULL. The caller frees the array. */
char **index_arguments(const Buffer *nulstr);

/* resume.c */

/* Selects the executor and the part that the input continues, and starts following the batch. It can be
 * repeated after a lost connection. */
int resume_prepare(Map *map);

/* Retries the unsuccessful items once that is due. */
int resume_advance(Map *map);
bool resume_is_ready(const Map *map);

/* Call it with the current `batch`. `is_idle` means that nothing in it is about to run. */
void resume_update(Map *map, const ExecutorBatchInfo *batch, bool is_idle);

/* Starts nothing more. */
void resume_abort(Map *map);
void resume_clear(MapResume *resume);

/* Whether the command has {#}, so that the items must keep their order. */
bool map_uses_sequence_number(const Map *map);

/* plain-retries.c */

/* Lists the unsuccessful plain tasks once, if the executor's queue is bounded. */
int plain_retries_load(Map *map);

/* Retries the next one if the executor has capacity. */
int plain_retries_advance(Map *map, const ExecutorTaskOptions *options);
bool plain_retries_are_left(const Map *map);

/* stored-items.c */

#define HASH_BASIS UINT64_C(0xcbf29ce484222325)

/* These continue `hash`. A nulstr has the same hash as the list of its strings. */
uint64_t hash_bytes(uint64_t hash, const char *data, size_t size);
uint64_t hash_strv(uint64_t hash, char *const *strv);

/* Puts the items of `part` before those in *stored, which is NULL while there are none. */
void stored_items_prepend(StoredItems **stored, const ExecutorPartInfo *part);
StoredItems *stored_items_free(StoredItems *stored);

/* Sets *ret to whether the resumed run has `item`. Each stored item matches once. */
int stored_items_claim(Map *map, const Buffer *item, bool *ret);

/* journal-import.c */

/* Sets resume.journal if the label has a journal, or if the input must be matched against plain tasks. */
void journal_import_open(Map *map, const ExecutorBatchInfo *batch);
JournalImport *journal_import_free(JournalImport *journal);
void journal_delete(const char *label);

/* Whether items are stored with an outcome, instead of running. */
bool journal_import_is_active(const Map *map);

/* Finds the outcome to store `item` with. If it is `required`, or that is NULL, the task of the item does not
 * match again. */
int journal_import_match(Map *map, const Buffer *item, const char *required, const char **ret_outcome);

/* Deletes the unsuccessful tasks that the matched items replace. */
int journal_import_delete_replaced(Map *map);

/* Whether the input has matched every task. */
bool journal_import_is_matched(const Map *map);
void journal_import_end(Map *map);

/* At the end of the run, reports what the journal shows to be missing. Returns whether that takes the input.
 */
bool journal_import_report(Map *map);

/* results.c */

/* Counts and prints a page of results if one is due, or starts to wait for one. */
int results_advance(Map *map);
uint64_t results_get_deadline(const Map *map);

/* Counts and prints all that is left, once nothing is unfinished. `is_counted` skips the counting. */
int results_drain(Map *map, bool is_counted);

/* Ignores the results up to `finish_sequence`. */
void results_start_after(Map *map, uint64_t finish_sequence);

/* Follows only the part `id`, instead of the whole batch. */
void results_follow_part(Map *map, uint64_t id);

/* Call it after adding work to the batch. */
void results_expect_more(Map *map);

/* Keeps the unprinted results in the history for as long as this connection is open. */
int results_retain(Map *map);

/* Replaces results.counts with the final `counts`, less the successes of earlier runs. */
void results_set_counts(Map *map, const uint64_t counts[static EXECUTOR_TASK_STATE_COUNT],
                        uint64_t earlier_count);

/* A filter for the followed results. */
ExecutorResultFilter results_make_filter(const Map *map);

/* Finds the task at *offset in the results of `reply`, and advances *offset past it. */
bool results_read_task(const ExecutorReply *reply, size_t *offset, TaskRows *ret);

/* totals.c */

/* Reads the batch's counts if that is due, and sets totals.is_final once the run is over. */
int totals_advance(Map *map);
uint64_t totals_get_deadline(const Map *map);

uint64_t totals_count_unfinished(const Map *map);

/* Whether the results show that the run has succeeded, so that the counts need not be read. */
bool totals_has_succeeded(const Map *map);

/* The counts may have changed. Unless `is_urgent`, they are read at most once a second. */
void totals_invalidate(Map *map, bool is_urgent);

/* Starts from the counts of `batch`, whose successes do not belong to this run. */
void totals_init_resumed(Map *map, const ExecutorBatchInfo *batch);

/* Of the items that this run added, `count` succeeded earlier. */
void totals_exclude_successes(Map *map, uint64_t count);

/* output.c */

/* The prefix of the task's lines, or NULL without --tag. The caller frees it. */
char *output_format_tag(const Map *map, const TaskRows *rows);

/* Prints the bytes of `fd` from *offset up to `end`, which are whole lines, and advances *offset. `stream` is
 * 0 or 1. */
void output_print_lines(Map *map, uint64_t id, int stream, const char *tag, int fd, off_t *offset, off_t end);

/* Prints what live-output.c has not printed of a finished task. */
int output_print_task(Map *map, const TaskRows *rows);
void output_flush(Map *map);

/* Stops the map after the errno `error` on its output. */
void output_abort(Map *map, int error);

/* Flushes task output and hides the progress line. Call it before print_message(). */
void output_prepare_message(Map *map);

/* live-output.c */

int live_open(Map *map);

/* With --line-buffer, prints the complete lines of the running tasks. */
int live_advance(Map *map);
uint64_t live_get_deadline(const Map *map);

/* Tasks may have started. */
void live_request_scan(Map *map);

/* Sets `ret_offsets` to the number of printed bytes of each stream. */
void live_get_offsets(const Map *map, const ExecutorItemResult *result,
                      off_t ret_offsets[static STREAM_COUNT]);
void live_remove_task(Map *map, uint64_t id);
void live_clear(MapLive *live);

/* report.c */

/* Draws the progress line if it is due. Returns when to call it again, unless something changes. */
uint64_t progress_update(Map *map);
void progress_hide(Map *map);

void report_failure(Map *map, const ExecutorItemResult *result);

/* Stores no further items, because --block has expired. */
void report_block_timeout(Map *map);
void report_held(const Map *map);
void report_summary(Map *map);
