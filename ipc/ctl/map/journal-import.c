/* Resumes a map of version 0.2, which submitted plain tasks and kept files of its own.
 *
 * The journal of a label is a log of task ids, each with the hash of its command and its last known state. A
 * marker file exists if part of the input had no task. Neither holds the items, so the import needs the
 * command and the input: each item is stored with the outcome of its task, and the files are then deleted.
 * Without a command only the tasks in the history are retried, and the journal is brought up to date. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "basic/io.h"
#include "connection/reply.h"
#include "contract/paths.h"
#include "contract/template.h"
#include "format/allocation.h"
#include "format/list-input.h"
#include "format/messages.h"
#include "format/values.h"
#include "map.h"
#include "options/global-options.h"
#include "script.h"
#include "selection/tasks.h"

/* If a task has several entries, the highest value applies. The file has only the first three. */
typedef enum EntryState {
    ENTRY_UNKNOWN,
    ENTRY_FAILED, /* in any way */
    ENTRY_SUCCEEDED,
    ENTRY_RETRIED,
    ENTRY_FAILED_IN_HISTORY,
    ENTRY_UNFINISHED_IN_HISTORY,
    ENTRY_SUCCEEDED_IN_HISTORY,
    ENTRY_STATE_COUNT
} EntryState;

typedef struct Entry {
    uint64_t id;
    uint64_t hash; /* 0 if the command is unknown */
    uint64_t state;
} Entry;

/* The tasks that have one command. The same line can be in the input several times. */
typedef struct Command {
    uint64_t hash;
    size_t next_entry, end_entry; /* those that no item has matched, by rank_state() */
} Command;

struct JournalImport {
    char *path, *marker_path; /* NULL for a user without a home */
    Buffer entries;           /* of Entry, one for each task */
    Buffer commands;          /* of Command, sorted by hash */
    Buffer replaced_ids;      /* of uint64_t */
    uint64_t unmatched_count, skipped_count;
    bool has_parts, is_loaded, has_ended;
};

static const char succeeded[] = "succeeded", cancelled[] = "cancelled";

/* Ignores the shell that --shell selected: version 0.2 always used /bin/sh. */
static uint64_t hash_command(char *const *argv) {
    if (script_get_shell(argv))
        return hash_strv(hash_strv(HASH_BASIS, (char *[]){"/bin/sh", NULL}), argv + 1);
    return hash_strv(HASH_BASIS, argv);
}

static JournalImport *journal_new(const char *label) {
    JournalImport *journal = check_alloc(calloc(1, sizeof(JournalImport)));
    _cleanup_free_ char *state = NULL;
    if (directory_get_path(DIRECTORY_STATE, false, &state) < 0)
        return journal;
    const char *service = global.connection.host ?: global.connection.system ? "system" : "";
    uint64_t name = hash_strv(HASH_BASIS, (char *[]){(char *)service, (char *)label, NULL});
    check_oom(asprintf(&journal->path, "%s/maps/%016" PRIx64, state, name));
    check_oom(asprintf(&journal->marker_path, "%s/incomplete/%016" PRIx64, state, name));
    return journal;
}

JournalImport *journal_import_free(JournalImport *journal) {
    if (journal) {
        free(journal->path);
        free(journal->marker_path);
        buffer_clear(&journal->entries);
        buffer_clear(&journal->commands);
        buffer_clear(&journal->replaced_ids);
    }
    free(journal);
    return NULL;
}

static bool path_exists(const char *path) {
    return path && access(path, F_OK) == 0;
}

void journal_delete(const char *label) {
    JournalImport *journal = journal_new(label);
    if (journal->path) {
        unlink(journal->marker_path);
        unlink(journal->path);
    }
    journal_import_free(journal);
}

void journal_import_open(Map *map, const ExecutorBatchInfo *batch) {
    JournalImport *journal = journal_new(map->task.label);
    journal->has_parts = batch->n_parts > 0;
    bool has_plain_tasks = map->source && !journal->has_parts && batch->total > 0;
    bool is_needed = has_plain_tasks || path_exists(journal->path) || path_exists(journal->marker_path);
    map->resume.journal = is_needed ? journal : journal_import_free(journal);
}

bool journal_import_is_active(const Map *map) {
    return map->resume.journal && map->source && !map->resume.journal->has_ended;
}

bool journal_import_is_matched(const Map *map) {
    return map->resume.journal->is_loaded && map->resume.journal->unmatched_count == 0;
}

/* Loading */

static int compare_by_id(const void *a, const void *b) {
    const Entry *left = a, *right = b;
    return COMPARE(left->id, right->id) ?: COMPARE(left->state, right->state);
}

/* An item first matches a task that need not run again. */
static int rank_state(uint64_t state) {
    static const int ranks[ENTRY_STATE_COUNT] = {
        [ENTRY_FAILED_IN_HISTORY] = 1, [ENTRY_UNKNOWN] = 2, [ENTRY_FAILED] = 3, [ENTRY_RETRIED] = 4};
    return ranks[state];
}

static int compare_by_command(const void *a, const void *b) {
    const Entry *left = a, *right = b;
    return COMPARE(left->hash, right->hash) ?: COMPARE(rank_state(left->state), rank_state(right->state));
}

static int compare_commands(const void *a, const void *b) {
    return COMPARE(((const Command *)a)->hash, ((const Command *)b)->hash);
}

static int add_history_page(ExecutorClient *client, const ExecutorTaskInfo *tasks, size_t count,
                            void *entries) {
    for (const ExecutorTaskInfo *task = tasks; task < tasks + count; task++) {
        uint64_t hash = hash_command(task->argv);
        EntryState state = task->retried_as ? ENTRY_RETRIED
                           : task->code < 0 ? ENTRY_UNFINISHED_IN_HISTORY
                           : task->code > 0 ? ENTRY_FAILED_IN_HISTORY
                                            : ENTRY_SUCCEEDED_IN_HISTORY;
        Entry added[] = {{task->id, hash, state}, {task->retried_as, hash, ENTRY_UNKNOWN}};
        check_oom(buffer_append(entries, added, (task->retried_as ? 2 : 1) * sizeof(Entry)));
    }
    return 0;
}

/* An interrupted write leaves a partial entry. */
static int read_journal(JournalImport *journal) {
    journal->entries.size = 0;
    _cleanup_close_ int fd = journal->path ? open(journal->path, O_RDONLY | O_CLOEXEC) : -1;
    int r = fd >= 0                            ? read_to_end(fd, SIZE_MAX, &journal->entries)
            : journal->path && errno != ENOENT ? -errno
                                               : 0;
    journal->entries.size -= journal->entries.size % sizeof(Entry);
    for (size_t i = 0; i < journal->entries.size / sizeof(Entry); i++)
        if (((Entry *)journal->entries.data)[i].state > ENTRY_SUCCEEDED)
            r = -EBADMSG;
    return r < 0 ? print_error("Cannot read %s: %s.", journal->path, strerror(-r)) : 0;
}

/* Leaves one entry for each task, and returns their number. */
static size_t merge_entries(Entry *entries, size_t count) {
    size_t kept = 0;
    qsort(entries, count, sizeof(*entries), compare_by_id);
    for (size_t i = 0; i < count; i++)
        if (i + 1 < count && entries[i + 1].id == entries[i].id)
            entries[i + 1].hash = entries[i + 1].hash ?: entries[i].hash;
        else if (entries[i].hash != 0)
            entries[kept++] = entries[i];
    return kept;
}

/* The service counts deleted tasks by state. Those counts may show that all tasks of unknown state succeeded,
 * or that all failed, unless they include items. */
static void infer_unknown_states(Entry *entries, size_t count, const ExecutorReply *deleted) {
    uint64_t successes = deleted->counts[EXECUTOR_TASK_SUCCEEDED], failures = deleted->count - successes;
    uint64_t seen[ENTRY_STATE_COUNT] = {};
    for (size_t i = 0; i < count; i++)
        seen[entries[i].state]++;

    EntryState state = ENTRY_UNKNOWN;
    if (failures == 0 && successes >= seen[ENTRY_UNKNOWN] + seen[ENTRY_SUCCEEDED])
        state = ENTRY_SUCCEEDED;
    else if (successes == seen[ENTRY_SUCCEEDED] && failures >= seen[ENTRY_UNKNOWN])
        state = ENTRY_FAILED;
    for (size_t i = 0; i < count; i++)
        if (entries[i].state == ENTRY_UNKNOWN)
            entries[i].state = state;
}

static bool is_deleted_or_retried_failure(const Entry *entry) {
    return entry->state == ENTRY_FAILED || entry->state == ENTRY_RETRIED;
}

static void index_commands(JournalImport *journal, const Entry *entries, size_t count) {
    journal->commands.size = journal->unmatched_count = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && entries[end].hash == entries[first].hash; end++)
            journal->unmatched_count += end == first || !is_deleted_or_retried_failure(&entries[end]);
        check_oom(
            buffer_append(&journal->commands, &(Command){entries[first].hash, first, end}, sizeof(Command)));
    }
}

static int append_to_journal(const JournalImport *journal, const Buffer *entries) {
    _cleanup_close_ int fd = open(journal->path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : -errno;
    off_t size = lseek(fd, 0, SEEK_END);
    lseek(fd, size - size % (off_t)sizeof(Entry), SEEK_SET);
    return write_all(fd, entries->data, entries->size) ?: fsync(fd) < 0 ? -errno : 0;
}

/* Records the states that were inferred, or that only the history has. */
static int update_journal(const JournalImport *journal) {
    _cleanup_(buffer_clear) Buffer added = {};
    for (size_t i = 0; i < journal->entries.size / sizeof(Entry); i++) {
        Entry entry = ((const Entry *)journal->entries.data)[i];
        if (entry.state > ENTRY_SUCCEEDED)
            entry.state = entry.state == ENTRY_SUCCEEDED_IN_HISTORY    ? ENTRY_SUCCEEDED
                          : entry.state == ENTRY_UNFINISHED_IN_HISTORY ? ENTRY_UNKNOWN
                                                                       : ENTRY_FAILED;
        check_oom(buffer_append(&added, &entry, sizeof(entry)));
    }
    int r = journal->path ? append_to_journal(journal, &added) : 0;
    return r < 0 ? print_error("Cannot write %s: %s.", journal->path, strerror(-r)) : 0;
}

static int load_entries(Map *map) {
    JournalImport *journal = map->resume.journal;
    ExecutorTaskFilter filter = {.label = map->task.label};
    _cleanup_reply_ ExecutorReply *deleted = NULL;
    check_oom(buffer_reserve(&journal->entries, 0));
    int r = read_journal(journal)
                ?: filter_visit_pages(map->client, &filter, add_history_page, &journal->entries)
                ?: executor_client_count_deleted_tasks(map->client, &filter, executor_blocking(&deleted));
    if (r != 0)
        return r;

    Entry *entries = (Entry *)journal->entries.data;
    size_t count = merge_entries(entries, journal->entries.size / sizeof(Entry));
    journal->entries.size = count * sizeof(Entry);
    if (!journal->has_parts)
        infer_unknown_states(entries, count, deleted);
    qsort(entries, count, sizeof(*entries), compare_by_command);
    index_commands(journal, entries, count);
    journal->is_loaded = true;
    return update_journal(journal);
}

/* Matching */

static Command *find_command(const Map *map, const Buffer *item) {
    const Buffer *commands = &map->resume.journal->commands;
    _cleanup_(buffer_clear) Buffer arguments = {};
    uint64_t number = source_get_consumed_count(map->source) + 1;
    if (commands->size == 0 ||
        template_expand(source_get_template(map->source), item, 1, number, &arguments, &(Error){}) < 0)
        return NULL;
    _cleanup_free_ char **argv = index_arguments(&arguments);
    Command *command = bsearch(&(Command){hash_command(argv)}, commands->data,
                               commands->size / sizeof(Command), sizeof(Command), compare_commands);
    return command && command->next_entry < command->end_entry ? command : NULL;
}

/* Version 0.2 left a byte order mark, CR and Ctrl-Z in the items that it stored. */
static Command *find_unstripped_command(const Map *map, const Buffer *item) {
    static const char *const prefixes[] = {"", BYTE_ORDER_MARK}, *const suffixes[] = {"", "\r", CONTROL_Z};
    Command *command = NULL;
    for (size_t i = 1; !command && i < ELEMENTSOF(prefixes) * ELEMENTSOF(suffixes); i++) {
        _cleanup_(buffer_clear) Buffer text = {};
        check_oom(buffer_printf(&text, "%s%s%s%c", prefixes[i % 2], item->data, suffixes[i / 2], '\0'));
        command = find_command(map, &text);
    }
    return command;
}

int journal_import_match(Map *map, const Buffer *item, const char *required, const char **ret_outcome) {
    JournalImport *journal = map->resume.journal;
    if (source_get_items_per_task(map->source) != 1)
        return print_error("The earlier run gave one item to each command; leave out -n and -X.");
    int r = journal->is_loaded ? 0 : load_entries(map);
    if (r != 0)
        return r;

    Command *command = find_command(map, item);
    if (!command && source_has_non_unix_format(map->source))
        command = find_unstripped_command(map, item);
    const Entry *entries = (const Entry *)journal->entries.data,
                *entry = command ? &entries[command->next_entry] : NULL;
    bool should_run =
        !entry || is_deleted_or_retried_failure(entry) || entry->state == ENTRY_FAILED_IN_HISTORY;
    *ret_outcome = should_run ? cancelled : succeeded;
    if (!entry || (required && required != *ret_outcome))
        return 0;

    command->next_entry++;
    journal->unmatched_count -=
        entry == entries || entry[-1].hash != entry->hash || !is_deleted_or_retried_failure(entry);
    journal->skipped_count += entry->state == ENTRY_UNKNOWN;
    if (entry->state == ENTRY_FAILED_IN_HISTORY && !map->resume.stored)
        check_oom(buffer_append(&journal->replaced_ids, &entry->id, sizeof(entry->id)));
    return 0;
}

/* Ending */

int journal_import_delete_replaced(Map *map) {
    JournalImport *journal = map->resume.journal;
    if (!journal || journal->replaced_ids.size == 0)
        return 0;
    ExecutorTaskFilter filter = {
        .ids = {(const void *)journal->replaced_ids.data, journal->replaced_ids.size / sizeof(uint64_t)}};
    int r = executor_client_clean(map->client, &filter, executor_blocking(NULL));
    if (r == 0)
        journal->replaced_ids.size = 0;
    return r;
}

/* The files stay while they tell of a task whose result is unknown, or whose item has not been read. */
void journal_import_end(Map *map) {
    JournalImport *journal = map->resume.journal;
    if (!journal_import_is_active(map))
        return;
    journal->has_ended = true;
    bool has_read_input = source_is_done(map->source) && source_get_consumed_count(map->source) > 0;
    if (!feed_is_flushed(map) || journal->skipped_count > 0 ||
        !(journal_import_is_matched(map) || has_read_input))
        return;
    journal_delete(map->task.label);
    map->resume.journal = journal_import_free(journal);
}

bool journal_import_report(Map *map) {
    JournalImport *journal = map->resume.journal;
    if (journal && journal->skipped_count > 0)
        map_record_failure(map,
                           print_error("Skipped %" PRIu64
                                       " item%s whose result left the history before any map saw it. "
                                       "Without --resume, every item runs.",
                                       journal->skipped_count, get_plural_suffix(journal->skipped_count)));
    if (!journal || map->source)
        return false;
    int r = load_entries(map);
    if (r != 0) {
        map_record_failure(map, r > 0 ? r : report_client_error(r, executor_client_error(map->client)));
        return false;
    }

    const Entry *entries = (const Entry *)journal->entries.data;
    uint64_t failure_count = 0, unknown_count = 0;
    for (size_t i = 0; i < journal->entries.size / sizeof(Entry); i++) {
        failure_count +=
            (i == 0 || entries[i - 1].hash != entries[i].hash) && is_deleted_or_retried_failure(&entries[i]);
        unknown_count += entries[i].state == ENTRY_UNKNOWN;
    }
    if (path_exists(journal->marker_path))
        print_message("Not all the input of that map was stored, so items may be missing.");
    if (failure_count > 0)
        print_message("The history no longer has %" PRIu64 " task%s that did not succeed.", failure_count,
                      get_plural_suffix(failure_count));
    if (unknown_count > 0)
        map_record_failure(
            map, print_error("The result of %" PRIu64
                             " task%s left the history before any map saw it, and may be a failure.",
                             unknown_count, get_plural_suffix(unknown_count)));
    return path_exists(journal->marker_path) || failure_count > 0;
}
