/* What all runners share: the programs, the directory of their records and the directory of output files.
 *
 * A RunnerDirectory is read-only after its creation, so any thread may use it. Calls return 0 or a negative
 * errno. */
#pragma once

#include "basic/buffer.h"
#include "runner/protocol/programs.h"
#include "runner/protocol/result.h"

typedef struct RunnerDirectory {
    char *program_directory;
    int program_fd;
    int limits_program_fd; /* -1 if executord-limits is missing; only the system service needs it */
    int records_fd;
    int output_fd;
    char boot_id[BOOT_ID_SIZE];
} RunnerDirectory;

/* Both directories must exist. Searches for executord-runner relative to the daemon's executable. */
int runner_directory_new(const char *records_path, const char *output_path, RunnerDirectory **ret);

/* The same, with the path of executord-runner in `program`. */
int runner_directory_new_with_program(const char *program, const char *records_path, const char *output_path,
                                      RunnerDirectory **ret);

RunnerDirectory *runner_directory_free(RunnerDirectory *directory);

/* The kernel's id of this boot: a UUID in text, with no NUL after it. */
const char *runner_directory_get_boot_id(const RunnerDirectory *directory);

/* The absolute path of the directory that holds executord-runner. */
const char *runner_directory_get_program_directory(const RunnerDirectory *directory);

/* Stores `data` as a task's standard output, by the same rules as a command's. It may block on the disk. */
int runner_directory_write_output(RunnerDirectory *directory, uint64_t task_id, const Buffer *data,
                                  uint64_t limit, RunnerOutput *ret);
