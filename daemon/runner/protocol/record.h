/* A runner's record. Later releases must read every format, since runners outlive upgrades. Numbers are
 * little-endian, there is no padding, and a checksum is 32-bit FNV-1a.
 *
 *     header   "EXDRUNNR", u32 format version, u32 pid, u64 runner id, boot id as 36 characters,
 *              u32 checksum of all that
 *     entry    u32 size of the entry, the body, u32 checksum of all that
 *
 * In format 2 the body is a sequence of fields, in any order:
 *
 *     field    u32 tag, u32 size of the value, the value
 *
 * A missing field is zero or empty, and a reader skips a tag that it does not know. So a new field needs a
 * new tag in record.c, and no new format. The body of format 1 is positional:
 *
 *     body     u64 task id, u32 attempt, u32 phase, the result if finished
 *     result   u32 cause, i32 exit code, u32 signal, u64 finish time, run time, CPU time and peak memory,
 *              u32 length of the error, the error, and then for each stream:
 *              u64 size, u32 whether it is in a file, the data if it is not
 *
 * The daemon writes the header once, so it can be read at any time. The runner overwrites the entry, so a
 * read while it lives may fail the checksum. Bytes after the entry are ignored.
 *
 * These functions do no I/O.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "programs.h"
#include "result.h"

#define RECORD_VERSION 2
#define RECORD_HEADER_SIZE 64

/* The largest entry of this release, with its tags and sizes. A later release's may be larger. */
#define RECORD_ENTRY_MAX (sizeof(RecordEntry) + 512)
#define RECORD_SIZE_MAX (RECORD_HEADER_SIZE + RECORD_ENTRY_MAX)

typedef struct RecordHeader {
    uint32_t version;
    pid_t pid;
    uint64_t runner_id;
    char boot_id[BOOT_ID_SIZE];
} RecordHeader;

typedef enum RecordPhase {
    PHASE_UNUSED,  /* the runner has had no job */
    PHASE_STARTED, /* written before the command is spawned */
    PHASE_FINISHED,
} RecordPhase;

typedef struct RecordEntry {
    uint64_t task_id;
    uint32_t attempt;
    RecordPhase phase;
    char remaining_processes[REMAINING_PROCESSES_MAX]; /* with PHASE_STARTED */
    RunnerResult result;                               /* with PHASE_FINISHED */

    /* Only in the daemon's start journal. */
    uint64_t runner_id;
    uint64_t start_time;
    uint32_t slot_number;
} RecordEntry;

void record_header_encode(char out[static RECORD_HEADER_SIZE], const RecordHeader *header);

/* Encodes in format RECORD_VERSION, and returns the entry's size. */
size_t record_entry_encode(char out[static RECORD_ENTRY_MAX], const RecordEntry *entry);

/* These return 0, -EBADMSG for corrupt data, or -EPROTONOSUPPORT for a later format. `version` is the
 * header's. */
int record_header_decode(const char *data, size_t size, RecordHeader *ret);
int record_entry_decode(uint32_t version, const char *data, size_t size, RecordEntry *ret);
