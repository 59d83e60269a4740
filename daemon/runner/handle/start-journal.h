/* The start journal: the starts and results of commands that the store does not have yet.
 *
 * It is a file beside the runners' records, and like them is never synced: it survives the daemon, but not
 * the machine. A start is written before the runner receives the job, and a result before that runner
 * receives its next job, which overwrites its record. So an intact journal of this boot proves that a marked
 * task which it does not name has not started.
 *
 * The file has a record's header, with the journal's id as the runner id, and then a fixed number of cells.
 * A cell is empty, or holds an entry with PHASE_STARTED and, at a fixed offset, possibly one with
 * PHASE_FINISHED. A daemon writes one journal at a time, which exists only while it has references.
 *
 * Thread-safe. Calls return 0 or a negative errno. */
#pragma once

#include "directory.h"

typedef struct JobStart {
    uint64_t task_id;
    uint32_t attempt;
    uint32_t slot_number;
    uint64_t runner_id;
    uint64_t start_time; /* CLOCK_REALTIME */
} JobStart;

/* The first reference creates the journal, and the last deletes it. The id is from 1 to INT64_MAX. */
int start_journal_ref(const RunnerDirectory *directory, uint64_t *ret_id);
void start_journal_unref(void);

/* Writes `start` to a free cell, which holds a reference. Cells are numbered from 1. */
int start_journal_write_start(const RunnerDirectory *directory, const JobStart *start, uint32_t *ret_cell);
int start_journal_write_result(uint32_t cell, const JobStart *start, const RunnerResult *result);

/* Call it once the store has the attempt's end. `was_undone` means that its number will be used again. */
void start_journal_release_cell(uint32_t cell, bool was_undone);

/* The journals of earlier daemons. */
typedef struct OldJournals {
    const RunnerDirectory *directory;
    Buffer files;
    Buffer cells;
} OldJournals;

/* Call it before this process creates a journal, and old_journals_close() also after a failure. */
int old_journals_open(OldJournals *journals, const RunnerDirectory *directory);
void old_journals_close(OldJournals *journals, bool delete_files);

/* For a task that was marked with `journal_id`. Returns 1 with *ret, 0 if that attempt certainly has not
 * started, or -ESTALE if the journal is missing, damaged or from another boot. */
int old_journals_find_start(const OldJournals *journals, uint64_t journal_id, uint64_t task_id,
                            uint32_t attempt, JobStart *ret);

/* Returns 1 with *ret, 0 if only the runner's record can tell how the job ended, or -EBADMSG if the job has
 * ended and its result is lost. */
int old_journals_find_result(const OldJournals *journals, const JobStart *start, RunnerResult *ret);
