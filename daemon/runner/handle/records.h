/* What the daemon does with runners through their records, without a Runner handle. Calls return 0 or a
 * negative errno. */
#pragma once

#include "directory.h"

/* For a running task whose command has exited, writes the processes that it waits for, such as
 * "tee (pid 12), sleep (pid 13)", as printable UTF-8; else an empty string. It never blocks. */
void runner_directory_get_remaining_processes(RunnerDirectory *directory, uint64_t runner_id,
                                              uint64_t task_id, char *out, size_t size);

/* Terminates the job of every live runner with CAUSE_STOP, waits for the runners to exit, and kills the
 * processes of dead runners. The records remain, with the results. */
int runner_directory_stop_runners(RunnerDirectory *directory);

/* Deletes the records of dead runners for which `is_needed` returns false, and kills the remaining processes
 * of their jobs. */
int runner_directory_delete_stale_records(RunnerDirectory *directory,
                                          bool (*is_needed)(uint64_t runner_id, void *userdata),
                                          void *userdata);

/* Deletes a record. Call it only once the store has the result of that runner's last job. */
void runner_directory_delete_record(RunnerDirectory *directory, uint64_t runner_id);
