#include "start-journal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "basic/cleanup.h"
#include "record-file.h"
#include "runner/protocol/pack.h"

#define NAME_PREFIX "journal-"
#define JOURNAL_NAME_MAX 32

/* These define the format. The file is sparse, and cells begin at page boundaries, so SIGKILL cannot
 * interrupt the write of a start. That write also erases the size of the cell's previous result. */
#define CELL_COUNT 2048
#define CELL_SIZE (16 << 10)
#define RESULT_OFFSET 128
#define START_SIZE (RESULT_OFFSET + sizeof(uint32_t))

_Static_assert(RESULT_OFFSET + RECORD_ENTRY_MAX <= CELL_SIZE, "CELL_SIZE is too small for a result");

static struct {
    pthread_mutex_t lock; /* guards all fields; a holder of a reference may read `fd` without it */
    size_t reference_count;
    const RunnerDirectory *directory;
    uint64_t id;
    int fd;
    bool is_cell_used[CELL_COUNT];
} journal = {.lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1};

static char *format_name(char out[static JOURNAL_NAME_MAX], uint64_t id) {
    snprintf(out, JOURNAL_NAME_MAX, NAME_PREFIX "%" PRIu64, id);
    return out;
}

static void delete_file(const RunnerDirectory *directory, uint64_t id) {
    char name[JOURNAL_NAME_MAX];
    unlinkat(directory->records_fd, format_name(name, id), 0);
}

static off_t get_cell_offset(uint32_t cell) {
    return (off_t)cell * CELL_SIZE;
}

static int write_at(const char *data, size_t size, off_t offset) {
    ssize_t n = pwrite(journal.fd, data, size, offset);
    return n < 0 ? -errno : (size_t)n < size ? -ENOSPC : 0;
}

static int create_file(const RunnerDirectory *directory) {
    uint64_t id;
    if (TEMP_FAILURE_RETRY(getrandom(&id, sizeof(id), GRND_INSECURE)) < 0)
        return -errno;
    journal.id = id % INT64_MAX + 1;
    journal.directory = directory;

    char name[JOURNAL_NAME_MAX];
    journal.fd = openat(directory->records_fd, format_name(name, journal.id),
                        O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (journal.fd < 0)
        return -errno;

    int r = ftruncate(journal.fd, get_cell_offset(CELL_COUNT + 1)) < 0
                ? -errno
                : record_file_initialize(directory, journal.fd, journal.id, getpid());
    if (r < 0) {
        closep(&journal.fd);
        delete_file(directory, journal.id);
    }
    return r;
}

int start_journal_ref(const RunnerDirectory *directory, uint64_t *ret_id) {
    pthread_mutex_lock(&journal.lock);
    int r = journal.reference_count > 0 ? 0 : create_file(directory);
    if (r >= 0) {
        journal.reference_count++;
        *ret_id = journal.id;
    }
    pthread_mutex_unlock(&journal.lock);
    return r;
}

void start_journal_unref(void) {
    pthread_mutex_lock(&journal.lock);
    if (--journal.reference_count == 0) {
        delete_file(journal.directory, journal.id);
        closep(&journal.fd);
    }
    pthread_mutex_unlock(&journal.lock);
}

/* Returns the lowest free cell, so that few pages are touched, or 0. */
static uint32_t acquire_cell(void) {
    pthread_mutex_lock(&journal.lock);
    bool *is_used = memchr(journal.is_cell_used, false, CELL_COUNT);
    if (is_used)
        *is_used = true;
    pthread_mutex_unlock(&journal.lock);
    return is_used ? (uint32_t)(is_used - journal.is_cell_used) + 1 : 0;
}

void start_journal_release_cell(uint32_t cell, bool was_undone) {
    if (was_undone)
        write_at((char[START_SIZE]){}, START_SIZE, get_cell_offset(cell));
    pthread_mutex_lock(&journal.lock);
    journal.is_cell_used[cell - 1] = false;
    pthread_mutex_unlock(&journal.lock);
    start_journal_unref();
}

int start_journal_write_start(const RunnerDirectory *directory, const JobStart *start, uint32_t *ret_cell) {
    int r = start_journal_ref(directory, &(uint64_t){0});
    if (r < 0)
        return r;
    uint32_t cell = acquire_cell();
    if (cell == 0) {
        start_journal_unref();
        return -ENOSPC;
    }

    char bytes[RECORD_ENTRY_MAX];
    RecordEntry entry = {
        .task_id = start->task_id,
        .attempt = start->attempt,
        .phase = PHASE_STARTED,
        .runner_id = start->runner_id,
        .slot_number = start->slot_number,
        .start_time = start->start_time,
    };
    size_t size = record_entry_encode(bytes, &entry);
    memset(bytes + size, 0, START_SIZE - size);
    r = write_at(bytes, START_SIZE, get_cell_offset(cell));
    if (r < 0)
        start_journal_release_cell(cell, true);
    else
        *ret_cell = cell;
    return r;
}

int start_journal_write_result(uint32_t cell, const JobStart *start, const RunnerResult *result) {
    char bytes[RECORD_ENTRY_MAX];
    RecordEntry entry = {
        .task_id = start->task_id, .attempt = start->attempt, .phase = PHASE_FINISHED, .result = *result};
    return write_at(bytes, record_entry_encode(bytes, &entry), get_cell_offset(cell) + RESULT_OFFSET);
}

typedef struct OldFile {
    uint64_t id;
    int fd;
    uint32_t version;
    bool is_intact;
} OldFile;

typedef struct OldCell {
    JobStart start;
    size_t file_index;
    uint32_t number;
    bool has_result;
} OldCell;

#define ARRAY_FOREACH(type, element, buffer)                                                                 \
    for (__typeof__(type) *(element) = (void *)(buffer).data;                                                \
         (element) && (char *)(element) < (buffer).data + (buffer).size; (element)++)

/* Damage only clears `is_intact`: the other cells are still true. */
static int read_cells(OldJournals *journals, OldFile *file) {
    file->is_intact = true;
    for (uint32_t number = 1; number <= CELL_COUNT; number++) {
        char bytes[START_SIZE];
        bool is_read = pread(file->fd, bytes, sizeof(bytes), get_cell_offset(number)) == sizeof(bytes);
        if (is_read && memcmp(bytes, (char[START_SIZE]){}, sizeof(bytes)) == 0)
            continue;

        RecordEntry entry;
        if (!is_read || record_entry_decode(file->version, bytes, RESULT_OFFSET, &entry) < 0) {
            file->is_intact = false;
            continue;
        }
        OldCell cell = {
            .start = {entry.task_id, entry.attempt, entry.slot_number, entry.runner_id, entry.start_time},
            .file_index = journals->files.size / sizeof(OldFile),
            .number = number,
            .has_result = unpack_size_prefix(bytes + RESULT_OFFSET, sizeof(uint32_t)) != 0,
        };
        if (buffer_append(&journals->cells, &cell, sizeof(cell)) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int open_old_file(OldJournals *journals, const char *name, uint64_t id) {
    int r = buffer_reserve(&journals->files, sizeof(OldFile));
    if (r < 0)
        return r;
    OldFile file = {
        .id = id,
        .fd = openat(journals->directory->records_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
    if (file.fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        return -errno;

    RecordHeader header;
    if (file.fd >= 0 && record_file_read_header(journals->directory, file.fd, id, &header) >= 0) {
        file.version = header.version;
        r = read_cells(journals, &file);
    }
    buffer_append(&journals->files, &file, sizeof(file)); /* the capacity is reserved */
    return r;
}

int old_journals_open(OldJournals *journals, const RunnerDirectory *directory) {
    *journals = (OldJournals){.directory = directory};
    _cleanup_(buffer_clear) Buffer ids = {};
    int r = record_file_list_prefixed_ids(directory, NAME_PREFIX, &ids);
    ARRAY_FOREACH(const uint64_t, id, ids) {
        char name[JOURNAL_NAME_MAX];
        r = r < 0 ? r : open_old_file(journals, format_name(name, *id), *id);
    }
    return r;
}

void old_journals_close(OldJournals *journals, bool delete_files) {
    ARRAY_FOREACH(OldFile, file, journals->files) {
        closep(&file->fd);
        if (delete_files)
            delete_file(journals->directory, file->id);
    }
    buffer_clear(&journals->files);
    buffer_clear(&journals->cells);
}

static const OldFile *get_file(const OldJournals *journals, const OldCell *cell) {
    return (const OldFile *)journals->files.data + cell->file_index;
}

int old_journals_find_start(const OldJournals *journals, uint64_t journal_id, uint64_t task_id,
                            uint32_t attempt, JobStart *ret) {
    ARRAY_FOREACH(const OldCell, cell, journals->cells) {
        if (cell->start.task_id == task_id && cell->start.attempt == attempt &&
            get_file(journals, cell)->id == journal_id) {
            *ret = cell->start;
            return 1;
        }
    }
    ARRAY_FOREACH(const OldFile, file, journals->files) {
        if (file->id == journal_id && file->is_intact)
            return 0;
    }
    return -ESTALE;
}

static bool is_result_of(const RecordEntry *entry, const JobStart *start) {
    return entry->phase == PHASE_FINISHED && entry->task_id == start->task_id &&
           entry->attempt == start->attempt;
}

static int read_result(const OldJournals *journals, const OldCell *cell, RunnerResult *ret) {
    const OldFile *file = get_file(journals, cell);
    char bytes[CELL_SIZE - RESULT_OFFSET];
    ssize_t n = pread(file->fd, bytes, sizeof(bytes), get_cell_offset(cell->number) + RESULT_OFFSET);
    RecordEntry entry = {};
    if (n < 0 || record_entry_decode(file->version, bytes, (size_t)n, &entry) < 0) {
        /* If the write was interrupted, the runner has had no later job. */
        RecordHeader header = {};
        _cleanup_close_ int fd = record_file_open(journals->directory, cell->start.runner_id, &header);
        if (fd >= 0)
            record_file_read_entry(fd, header.version, &entry);
    }
    if (!is_result_of(&entry, &cell->start))
        return -EBADMSG;
    *ret = entry.result;
    return 1;
}

int old_journals_find_result(const OldJournals *journals, const JobStart *start, RunnerResult *ret) {
    ARRAY_FOREACH(const OldCell, cell, journals->cells) {
        if (cell->has_result && cell->start.task_id == start->task_id &&
            cell->start.attempt == start->attempt && cell->start.runner_id == start->runner_id)
            return read_result(journals, cell, ret);
    }
    return 0;
}
