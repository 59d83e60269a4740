/* The file that holds a runner's record, named by the runner's id.
 *
 * A runner holds an exclusive flock() on its record for as long as it lives, so the lock, and never the pid,
 * shows whether it is alive. Readers take a shared lock, which other readers do not take for the runner's.
 * Calls return 0 or more, or a negative errno. */
#pragma once

#include <signal.h>

#include "directory.h"
#include "runner/protocol/record.h"

/* Creates a locked record of RECORD_SIZE_MAX bytes under a new id. Returns its descriptor. */
int record_file_create(RunnerDirectory *directory, uint64_t *ret_runner_id);

/* Writes the header and an entry with PHASE_UNUSED, before the runner has its first job. */
int record_file_initialize(const RunnerDirectory *directory, int fd, uint64_t runner_id, pid_t pid);

void record_file_delete(const RunnerDirectory *directory, uint64_t runner_id);

/* Appends the id of every record to `ids`, an array of uint64_t. */
int record_file_list_ids(const RunnerDirectory *directory, Buffer *ids);

/* The same for the files that are named by `prefix` and an id. */
int record_file_list_prefixed_ids(const RunnerDirectory *directory, const char *prefix, Buffer *ids);

/* Returns a descriptor for the record of a runner of this boot; else -ENOENT, -ESTALE for another boot, or
 * an error of record_header_decode(). */
int record_file_open(const RunnerDirectory *directory, uint64_t runner_id, RecordHeader *ret);

/* The two steps of record_file_open(). */
int record_file_open_unchecked(const RunnerDirectory *directory, uint64_t runner_id);
int record_file_read_header(const RunnerDirectory *directory, int fd, uint64_t runner_id, RecordHeader *ret);

bool record_file_is_locked(int fd);

/* Signals the runner, whose `pid` is the header's, if it still holds the record. `info` may be NULL. */
int record_file_signal_runner(int fd, pid_t pid, int signal, siginfo_t *info);

/* Both read the entry; the second first waits for the runner to exit. `version` is the header's. */
int record_file_read_entry(int fd, uint32_t version, RecordEntry *ret);
int record_file_wait_for_entry(int fd, uint32_t version, RecordEntry *ret);
